"""Failures with a chosen cause, and the index brought up to date by this process."""

from retention.causes.fingerprint import cause_of
from retention.causes.indexing import compare_soon, index_causes
from retention.store.rows import Row
from retention.worker.pulse import unhurried


def trace(exception="System.InvalidOperationException", frame="Acme.Mail.Sender.Send", message="It broke."):
    return f"{exception}: {message}\n   at {frame}(String to) in /src/Sender.cs:line 12"


def cause_id(error, reason=0):
    return cause_of(Row("", "", "", "", reason), error).id


def index():
    compare_soon()
    index_causes(unhurried)

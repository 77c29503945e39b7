"""A failure's cause: the innermost exception's type, and the first frame of the application's own code."""

import hashlib
from functools import cache, lru_cache
from typing import Any, NamedTuple

from django.conf import settings
from django.core.signals import setting_changed
from django.dispatch import receiver

from retention.causes.names import source_name
from retention.causes.stacks import Stacks
from retention.causes.traces import read_trace
from retention.store.chokaq import FAILURE_REASONS
from retention.store.rows import Row

ID_LENGTH = 12
LABEL_LENGTH = 200

# Raise it with any change here, or in what this imports, that gives some text another cause.
_REVISION = 3
# Notes, filters and requests name causes by id. A new prefix changes the ids of the causes that it touches.
LIBRARY_PREFIXES = (
    *("System", "Microsoft", "Internal", "Interop", "FSharp", "ChokaQ"),
    *("Dapper", "Npgsql", "MySql", "MySqlConnector", "Oracle", "MongoDB", "NHibernate", "StackExchange"),
    *("Amazon", "Azure", "Google", "Grpc", "Confluent", "RabbitMQ", "MassTransit", "Elastic"),
    *("Polly", "Flurl", "Refit", "RestSharp", "MailKit", "MimeKit", "SendGrid", "Stripe", "Twilio", "Renci"),
    *("Newtonsoft", "CsvHelper", "SixLabors", "SkiaSharp", "AutoMapper", "FluentValidation", "MediatR"),
    *("Autofac", "Castle", "Serilog", "NLog", "OpenTelemetry", "Ardalis.GuardClauses", "CommunityToolkit"),
)


class Fingerprint(NamedTuple):
    id: str
    exception: str  # the failure reason's name, where the text names no exception or has no frames
    frame: str  # empty where it has no frames


def cause_of(row: Row, error: str | None) -> Fingerprint:
    exception, frame = read_trace(error, _stacks()) if error else ("", "")
    return _fingerprint(exception if exception and frame else row.reason or 0, frame)


def rules_version() -> str:
    """Changes whenever the same text could get another cause, so that the index is then built again."""
    return _digest(" ".join([str(_REVISION), *_prefixes()]))


@lru_cache(2000)
def _fingerprint(type_or_reason: str | int, frame: str) -> Fingerprint:
    if isinstance(type_or_reason, str):
        name = label = source_name(type_or_reason) or "Exception"
    else:
        # By its number, so that the id stays when the console learns a new reason's name.
        name = f"#{type_or_reason}"
        label = FAILURE_REASONS.get(type_or_reason, f"FailureReason{type_or_reason}".replace("-", "_"))
    return Fingerprint(_digest(f"{name} {frame}"), _shortened(label), _shortened(frame))


def _shortened(label: str) -> str:
    return label[:LABEL_LENGTH].rstrip(".")


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:ID_LENGTH]


def _prefixes() -> tuple[str, ...]:
    return tuple(sorted({f"{name}." for name in (*LIBRARY_PREFIXES, *settings.RETENTION_LIBRARY_PREFIXES)}))


@cache
def _stacks() -> Stacks:
    return Stacks(_prefixes())


@receiver(setting_changed)
def _forget_stacks(**_change: Any) -> None:
    _stacks.cache_clear()

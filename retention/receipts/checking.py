"""Checking the file of a receipt or a period report with only a public key: no database, no data folder."""

import json
from typing import Any

from retention.keys.errors import BadSignature
from retention.keys.signing import verify

FORMAT = "retention-console/receipt"
VERSION = 1
REPORT_FORMAT = "retention-console/period-report"
CERTIFICATE_FORMAT = "retention-console/erasure-certificate"
VERSIONS = {FORMAT: VERSION, REPORT_FORMAT: 1, CERTIFICATE_FORMAT: 1}


def check_receipt(content: bytes, public_key: str) -> dict[str, Any]:
    """The document, or BadSignature. Its layout and encoding may have changed on the way; no value may."""
    try:
        signed = json.loads(content, object_pairs_hook=_without_repeats)
    except json.JSONDecodeError as error:
        raise BadSignature(
            f"It is not JSON: {error.msg} at line {error.lineno}, column {error.colno}."
        ) from None
    except (ValueError, RecursionError):
        raise BadSignature("It is not JSON text. Give the .json file from the receipt's page.") from None
    document = verify(signed, public_key)
    if document.get("format") not in VERSIONS:
        raise BadSignature("It is signed, but it is another kind of document.")
    if document["version"] != VERSIONS[document["format"]]:
        raise BadSignature("It is signed, but by a later version of Retention Console. Upgrade to read it.")
    return document


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """A person would read the first of two values, while the signature covered only the last."""
    if len(fields := dict(pairs)) != len(pairs):
        raise BadSignature("A field appears twice in it, so it was changed after it was signed.")
    return fields

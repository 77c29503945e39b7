import json
from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from django.core.management.base import CommandError

from retention.core.commands import ConsoleCommand
from retention.keys.errors import BadSignature, KeyProblem
from retention.receipts.checking import CERTIFICATE_FORMAT, FORMAT, REPORT_FORMAT, check_receipt


class Command(ConsoleCommand):
    help = "Checks a receipt, a period report or an erasure's certificate. Needs no database or data folder."
    requires_system_checks: list[str] = []

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("file", type=Path, metavar="FILE", help="the signed document, as JSON")
        parser.add_argument(
            "--key",
            required=True,
            metavar="PUBLIC_KEY",
            help="what the console's `public_key` command prints, or a file that holds it",
        )

    def handle(self, *args: Any, file: Path, key: str, **options: Any) -> None:
        try:
            receipt = check_receipt(file.read_bytes(), _key_text(key))
        except OSError as error:
            raise CommandError(f"{file} cannot be read: {error.strerror}.") from error
        except BadSignature as problem:
            raise CommandError(f"{file} is not a valid receipt. {problem}") from problem
        except KeyProblem as problem:
            raise CommandError(f"--key: {problem}") from problem
        verdict, summary = _WORDINGS[receipt["format"]](receipt)
        self.stdout.write(verdict)
        for label, value in summary.items():
            self.stdout.write(f"  {label + ':':<13}{value}")


def _key_text(key: str) -> str:
    try:
        content = Path(key).read_bytes()
    except OSError:
        return key
    # PowerShell's ">" writes UTF-16.
    return content.decode(json.detect_encoding(content), errors="replace")


def _of_receipt(receipt: dict[str, Any]) -> tuple[str, dict[str, str]]:
    run, request, export, store = (receipt[part] for part in ("run", "request", "export", "store"))
    approvers = ", ".join(vote["by"] for vote in request["approvals"])
    is_erasure = run["kind"] == "erasure"
    kind = "part of an erasure" if is_erasure else f"a {run['kind']}"
    return "The receipt is genuine.", {
        "Environment": receipt["environment"] or "not named",
        "Job store": _store(store),
        "Run": f"{run['id']}, {kind}, {run['state']} at {run['finished_at']}",
        **({"Reference": receipt["terms"]["reference"]} if is_erasure else {}),
        "Edition": str(receipt["edition"]),
        "Deleted": f"{receipt['totals']['deleted']:,}",
        "Request": f"{request['id']}, by {request['requested_by']}",
        "Approved by": approvers or "nobody: it was within the daily allowance",
        "Exported": f"{export['row_count']:,}" if export else "nothing",
        "Audit entry": f"{receipt['audit']['entry']}, hash {receipt['audit']['hash']}",
    }


def _of_report(report: dict[str, Any]) -> tuple[str, dict[str, str]]:
    period, totals, verification = (report[part] for part in ("period", "totals", "verification"))
    verdict = "The report is genuine."
    if not verification["intact"]:
        verdict = "The audit history is DAMAGED, so this report may be incomplete. Its signature is genuine."
    full = verification["latest_full"]
    exceptions = [f"{kind.replace('_', ' ')} {len(found):,}" for kind, found in report["exceptions"].items()]
    return "\n".join([verdict, *(f"  {finding['text']}" for finding in verification["findings"])]), {
        "Environment": report["environment"] or "not named",
        "Period": f"{period['after']} to {period['before']}{'' if period['ended'] else ', not yet ended'}",
        "Issued": f"{report['issued_at']}, to {report['issued_to']}",
        "Exceptions": ", ".join(exceptions),
        "Deleted": f"DLQ {totals['dlq']:,}, archive {totals['archive']:,}, metrics {totals['metrics']:,}",
        "Deletions": f"{len(report['deletions']):,}",
        **_erasures_in(report),
        "Restored": f"{totals['restored']:,}",
        "Changes": f"{len(report['changes']):,}",
        "Refused": f"{sum(group['attempts'] for group in report['refused']):,}",
        "Full check": f"{full['state']} at {full['at']}" if full else "never made",
        "Audit entry": f"{verification['head']['length']}, hash {verification['head']['hash']}",
    }


def _erasures_in(report: dict[str, Any]) -> dict[str, str]:
    erasures = report.get("erasures")  # earlier releases had none
    return {"Erasures": f"{len(erasures):,}", "Erased": _by_place(report["erased"])} if erasures else {}


_ENDS = {
    "succeeded": "The certificate is genuine, and the erasure is complete.",
    "incomplete": "The erasure is INCOMPLETE, so the person's data may remain. The certificate is genuine.",
    "failed": "The erasure FAILED, so the person's data may remain. The certificate is genuine.",
    "cancelled": "The erasure was CANCELLED, so the person's data may remain. The certificate is genuine.",
}
_REMAINING = {
    "held": "under a hold",
    "new": "not among the approved rows",
    "not_erased": "approved but not erased",
    "active": "active again",
    "unsearched": "files or rows not searched",
}


def _of_certificate(certificate: dict[str, Any]) -> tuple[str, dict[str, str]]:
    request, remaining, state = (certificate[part] for part in ("request", "remaining", "state"))
    verdict = _ENDS[state]
    if state == "succeeded" and remaining["held"]:
        verdict = "The certificate is genuine. The erasure is complete, EXCEPT for rows that a hold keeps."
    problems = [certificate["problem"]] if certificate["problem"] else []
    problems += [f"{file['name']}: {file['problem']}" for file in certificate["files_in_the_way"]]
    left = [f"{rows:,} {_REMAINING.get(why, why)}" for why, rows in (remaining or {}).items() if rows]
    return "\n".join([verdict, *(f"  {problem}" for problem in problems)]), {
        "Environment": certificate["environment"] or "not named",
        "Job store": _store(certificate["store"]),
        "Reference": certificate["reference"],
        "Erasure": f"{request['id']}, {state} at {certificate['finished_at']}",
        "Edition": str(certificate["edition"]),
        "Asked by": request["requested_by"],
        "Approved by": ", ".join(vote["by"] for vote in request["approvals"]),
        "Erased": _by_place(certificate["erased"]),
        "Remaining": (", ".join(left) or "nothing") if remaining else "unknown: there was no second scan",
        "Left out": f"{certificate['left_out']['excepted']:,}, by the requester",
        "Not reached": ", ".join(name.replace("_", " ") for name in certificate["out_of_reach"]),
        "Audit entry": f"{certificate['audit']['entry']}, hash {certificate['audit']['hash']}",
    }


def _store(store: dict[str, Any]) -> str:
    return f"{store['host']}/{store['database']}/{store['schema']}"


def _by_place(rows: dict[str, int]) -> str:
    return f"DLQ {rows['dlq']:,}, archive {rows['archive']:,}, exports {rows['exports']:,}"


_WORDINGS = {FORMAT: _of_receipt, REPORT_FORMAT: _of_report, CERTIFICATE_FORMAT: _of_certificate}

import json
from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from django.core.management.base import CommandError

from retention.core.commands import ConsoleCommand
from retention.keys.errors import BadSignature, KeyProblem
from retention.receipts.checking import FORMAT, REPORT_FORMAT, check_receipt


class Command(ConsoleCommand):
    help = "Checks the signature of a receipt or a period report. Needs no database and no data folder."
    requires_system_checks: list[str] = []

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("file", type=Path, metavar="FILE", help="the receipt or report, as JSON")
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
    return "The receipt is genuine.", {
        "Environment": receipt["environment"] or "not named",
        "Job store": f"{store['host']}/{store['database']}/{store['schema']}",
        "Run": f"{run['id']}, a {run['kind']}, {run['state']} at {run['finished_at']}",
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
        "Restored": f"{totals['restored']:,}",
        "Changes": f"{len(report['changes']):,}",
        "Refused": f"{sum(group['attempts'] for group in report['refused']):,}",
        "Full check": f"{full['state']} at {full['at']}" if full else "never made",
        "Audit entry": f"{verification['head']['length']}, hash {verification['head']['hash']}",
    }


_WORDINGS = {FORMAT: _of_receipt, REPORT_FORMAT: _of_report}

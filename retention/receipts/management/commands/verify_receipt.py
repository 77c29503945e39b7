import json
from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from django.core.management.base import CommandError

from retention.core.commands import ConsoleCommand
from retention.keys.errors import BadSignature, KeyProblem
from retention.receipts.checking import check_receipt


class Command(ConsoleCommand):
    help = "Checks a receipt's signature. Needs no database and no data folder."
    requires_system_checks: list[str] = []

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("file", type=Path, metavar="FILE", help="the receipt, as JSON")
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
        self.stdout.write("The receipt is genuine.")
        for label, value in _summary(receipt).items():
            self.stdout.write(f"  {label + ':':<13}{value}")


def _key_text(key: str) -> str:
    try:
        content = Path(key).read_bytes()
    except OSError:
        return key
    # PowerShell's ">" writes UTF-16.
    return content.decode(json.detect_encoding(content), errors="replace")


def _summary(receipt: dict[str, Any]) -> dict[str, str]:
    run, request, export, store = (receipt[part] for part in ("run", "request", "export", "store"))
    approvers = ", ".join(vote["by"] for vote in request["approvals"])
    return {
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

from argparse import ArgumentParser
from typing import Any

from retention.core.commands import ConsoleCommand
from retention.keys import files, keyring
from retention.keys.public import as_pem, spell


class Command(ConsoleCommand):
    help = "Prints the public key that checks this console's receipts, manifests and checkpoints."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--all", action="store_true", help="print earlier keys too, oldest first")
        parser.add_argument("--pem", action="store_true", help="print PEM, which openssl reads")

    def handle(self, *args: Any, **options: Any) -> None:
        current = keyring.signing_key().public_key()
        for key in files.load().trusted.values() if options["all"] else [current]:
            self.stdout.write(as_pem(key) if options["pem"] else spell(key))

from argparse import ArgumentParser
from typing import Any

from retention.core.actors import SHELL
from retention.core.commands import ConsoleCommand
from retention.keys import files
from retention.keys.rotation import prepare_keys, rotate_keys


class Command(ConsoleCommand):
    help = "Switches to new keys. Older exports, receipts and checkpoints still open."

    def add_arguments(self, parser: ArgumentParser) -> None:
        choice = parser.add_mutually_exclusive_group()
        choice.add_argument(
            "--prepare",
            action="store_true",
            help="only make the next keys, so that you can copy them to other machines before the switch",
        )
        choice.add_argument(
            "--give-up-lost",
            action="store_true",
            help="go on without keys that have no copy left; the exports that need them stay unreadable",
        )

    def handle(self, *args: Any, prepare: bool, give_up_lost: bool, **options: Any) -> None:
        if prepare:
            prepare_keys(SHELL)
            self.stdout.write(
                f"The next keys are in {files.folder()}, not yet in use. Back that folder up, "
                "copy it to every other machine, and then run `rotate_keys`."
            )
            return
        pin = rotate_keys(SHELL, give_up_lost=give_up_lost)
        self.stdout.write(
            f"Now using the keys of {pin}.\n"
            f"Encryption: {pin.encryption_key}\n"
            f"Signing:    {pin.signing_key}\n"
            f"Back up {files.folder()}. Another machine cannot export or sign until it has these keys."
        )

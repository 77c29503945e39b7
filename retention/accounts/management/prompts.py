"""Reading a password without putting it on the command line, where other processes can see it."""

import sys
from getpass import getpass

from django.core.management.base import CommandError


def password_from_stdin() -> str:
    # PowerShell and Notepad put a byte-order mark in front.
    return sys.stdin.readline().removeprefix("\ufeff").rstrip("\r\n")


def password_from_terminal() -> str | None:
    if not sys.stdin.isatty():
        return None
    password = getpass("Password (leave empty for a one-time link instead): ")
    if password and getpass("Password again: ") != password:
        raise CommandError("password: The two passwords differ.")
    return password or None

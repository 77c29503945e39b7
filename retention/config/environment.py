"""Reading RETENTION_* variables. Any of them can come from the file that RETENTION_X_FILE names."""

import os
from pathlib import Path
from typing import Any

import environ
from django.core.exceptions import ImproperlyConfigured

_TRUE, _FALSE = ("true", "yes", "on", "1"), ("false", "no", "off", "0")


def bad_setting(name: str, problem: str) -> ImproperlyConfigured:
    """Never put the value in `problem`: it may be, or hold, a password."""
    return ImproperlyConfigured(f"{name}: {problem}")


def _read(name: str) -> str:
    value, file = os.environ.get(name, "").strip(), os.environ.get(f"{name}_FILE", "").strip()
    if not file:
        return value
    if value:
        raise bad_setting(name, f"{name}_FILE is set too. Keep one of them.")
    try:
        return Path(file).read_text(encoding="utf-8-sig").strip()
    except OSError as error:
        raise bad_setting(f"{name}_FILE", f"the file cannot be read ({error.strerror}).") from None
    except UnicodeError:
        raise bad_setting(f"{name}_FILE", "the file must be UTF-8 text.") from None


class Environment(environ.Env):
    """Stricter than django-environ, which reads a mistyped boolean as false and "$x" as a reference."""

    def get_value(
        self, var: str, cast: Any = None, default: Any = environ.Env.NOTSET, parse_default: bool = False
    ) -> Any:
        text = _read(var)
        if not text:
            if isinstance(default, environ.NoValue):
                raise bad_setting(var, "it must be set.")
            return default
        if cast is bool:
            if text.lower() not in _TRUE + _FALSE:
                raise bad_setting(var, "write true or false.")
            return text.lower() in _TRUE
        try:
            return float(text) if cast is float else self.parse_value(text, cast)
        except ValueError:
            raise bad_setting(var, f"write a {'whole ' if cast is int else ''}number.") from None

    def whole_number(self, name: str, default: int, *, least: int, most: int) -> int:
        text = _read(name) or str(default)
        if not (text.isdecimal() and len(text) < 20 and least <= int(text) <= most):
            raise bad_setting(name, f"write a whole number from {least} to {most}, such as {default}.")
        return int(text)

    def choice(self, name: str, choices: tuple[str, ...], default: str) -> str:
        text = _read(name).lower() or default
        if text not in choices:
            raise bad_setting(name, f"write one of: {', '.join(choices)}.")
        return text


env = Environment()

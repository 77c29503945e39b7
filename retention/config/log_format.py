"""Log lines, as JSON or text. Both leave out what could quote a payload or a token."""

import logging
import re
import traceback
from datetime import UTC, datetime
from typing import Any

import orjson

from retention.core import log_context

# JSON allows these unescaped, but some readers end a line at them and terminals obey them.
_CONTROLS = re.compile("[\x7f-\x9f\u2028\u2029]")
_STANDARD = {*vars(logging.makeLogRecord({})), "message", "asctime", "request", "status_code"}
# Errors whose messages speak of code, files and connections. Any other could quote the value that it met.
# By name, so as to cover each database driver's classes too.
_DISCREET_ERRORS = {"ExpectedFailure", "Refusal", "TaskFailed", "ImproperlyConfigured", "OSError"}
_DISCREET_ERRORS |= {"AttributeError", "ImportError", "NameError", "TypeError", "TemplateDoesNotExist"}
_DISCREET_ERRORS |= {"InterfaceError", "OperationalError", "ProgrammingError", "TemplateSyntaxError"}


def route_of(request: Any) -> str:
    """The URL pattern, not the path: a path can hold a job's id, or whatever was typed."""
    match = getattr(request, "resolver_match", None)
    return f"/{match.route}" if match else "(no route)"


def _message(record: logging.LogRecord) -> str:
    if record.name.startswith("waitress"):
        return str(record.msg).replace("%s", "…")  # its arguments are paths and headers
    message = record.getMessage()
    if path := getattr(getattr(record, "request", None), "path", ""):
        escaped = path.encode("unicode_escape").decode()  # as Django writes it
        if (before := message.rpartition(escaped))[1]:
            return before[0] + route_of(record.request) + before[2]  # type: ignore[attr-defined]
    return message


def _trace(error: BaseException) -> str:
    """Every frame and type in the chain, but only the first line of the last message."""
    lines: list[str] = []
    seen: set[int] = set()
    link: BaseException | None = error
    while link is not None and id(link) not in seen:
        seen.add(id(link))
        title = type(link).__qualname__
        if link is not error:
            title = f"caused by {title}"
        elif _DISCREET_ERRORS & {kind.__name__ for kind in type(link).__mro__}:
            title += ": " + str(link).strip().partition("\n")[0][:300]
        lines += [f"{title}\n", *traceback.format_tb(link.__traceback__)]
        link = link.__cause__ or (None if link.__suppress_context__ else link.__context__)
    return "".join(lines).rstrip()


def _fields(record: logging.LogRecord) -> dict[str, Any]:
    error = record.exc_info[1] if record.exc_info else None
    return {
        "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
        "level": record.levelname.lower(),
        "logger": record.name,
        "message": _message(record),
        "pid": record.process,
        **getattr(getattr(record, "request", None), "log_ids", {}),
        **getattr(error, "log_ids", {}),
        **log_context.current(),
        **{name: value for name, value in vars(record).items() if name not in _STANDARD},
        **({"error": _trace(error)} if error else {}),
    }


def _json(value: Any) -> str:
    text = orjson.dumps(value, default=str, option=orjson.OPT_NON_STR_KEYS).decode()
    return _CONTROLS.sub(lambda found: f"\\u{ord(found[0]):04x}", text)


class Crashes(logging.Filter):
    def filter(self, record: logging.LogRecord) -> bool:
        return record.levelno >= logging.ERROR and bool(record.exc_info)


class JsonLines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return _json(_fields(record))


class TextLines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        fields = _fields(record)
        del fields["logger"], fields["pid"]
        trace = fields.pop("error", "")
        words = [fields.pop("time"), fields.pop("level").upper(), fields.pop("message")]
        fields = {name: _json(value) if isinstance(value, dict) else value for name, value in fields.items()}
        line = " ".join([*words, *(f"{name}={value}" for name, value in fields.items())])
        line = "".join(letter if letter.isprintable() else " " for letter in line)
        return f"{line}\n{trace}".rstrip()

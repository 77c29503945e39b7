from typing import Any

from django.template import Context, Library

from retention.audit.access import is_auditor
from retention.audit.lines import lines_of
from retention.audit.models import Entry, Outcome
from retention.audit.reading import read

register = Library()

_SHOWN, _MOST = 8, 50


@register.inclusion_tag("audit/trail.html", takes_context=True)
def audit_trail(context: Context, subject: str, number: int | str | None = None) -> dict[str, Any]:
    """One subject's history, for any viewer: `{% audit_trail "policy:3" %}`, `{% audit_trail "run" 8 %}`.

    Refusals changed nothing, and like addresses they are left to auditors.
    """
    reference = subject if number is None else f"{subject}:{number}"
    entries = Entry.objects.filter(subject=reference).exclude(outcome=Outcome.REFUSED).order_by("-id")
    lines = lines_of(read(entries[: _MOST + 1]))
    return {
        "subject": reference,
        "recent": lines[:_SHOWN],
        "earlier": lines[_SHOWN:_MOST],
        "has_more": len(lines) > _MOST,
        "for_auditor": is_auditor(context["request"].user),
    }

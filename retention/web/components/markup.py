from typing import Any

from django.template.loader import render_to_string
from django.utils.safestring import SafeString, mark_safe

NOTHING = "—"


def component(name: str, /, **context: Any) -> SafeString:
    """Renders `templates/components/<name>.html`, which sees only what it is given."""
    return mark_safe(render_to_string(f"components/{name}.html", context).strip())

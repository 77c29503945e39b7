from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from django.core.exceptions import NON_FIELD_ERRORS, ValidationError
from django.forms import BaseForm

from approvals.errors import Forbidden, Refusal


@contextmanager
def errors_on(form: BaseForm, rename: Mapping[str, str] | None = None) -> Iterator[None]:
    """Puts a service's ValidationError or Refusal on a validated form, and carries on after the block.

    `rename` maps the service's field names to the form's. An error of any other field goes on top.
    """
    try:
        yield
    except ValidationError as error:
        by_field = error.message_dict if hasattr(error, "error_dict") else {NON_FIELD_ERRORS: error.messages}
        for name, messages in by_field.items():
            field = (rename or {}).get(name, name)
            form.add_error(field if field in form.fields else None, ValidationError(messages))
    except Refusal as refusal:
        code = "forbidden" if isinstance(refusal, Forbidden) else "conflict"
        form.add_error(None, ValidationError(str(refusal), code=code))


def status_of(form: BaseForm) -> int:
    """The HTTP status for a page that shows this form, as the API would answer."""
    if form.has_error(NON_FIELD_ERRORS, "forbidden"):
        return 403
    if form.has_error(NON_FIELD_ERRORS, "conflict"):
        return 409
    return 400 if form.errors else 200

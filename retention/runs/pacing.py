"""Changing the pacing. It is audited, and can only slow runs down from the installation's limits."""

from collections.abc import Mapping
from typing import Any

from django.conf import settings
from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _

from retention.accounts.models import Role
from retention.accounts.roles import require
from retention.audit.actions import Subject
from retention.audit.recording import change, record
from retention.core.actors import Actor
from retention.policies.schedules import clean_time_zone
from retention.runs.audit_actions import CHANGE_PACING
from retention.runs.lifecycle import nudge
from retention.runs.models import ACTIVE_STATES, Pacing, Run
from retention.runs.windows import clean_windows

_SUBJECT = Subject("pacing", label="pacing")
LEAST_DUTY_CYCLE = 0.01


def change_pacing(actor: Actor, *, values: Mapping[str, Any]) -> Pacing:
    with change(actor, CHANGE_PACING, _SUBJECT):
        require(actor, Role.OPERATOR)
        pacing = Pacing.current()
        after = {name: value for name, value in _clean(values).items() if value != getattr(pacing, name)}
        if after:
            before = {name: getattr(pacing, name) for name in after}
            for name, value in after.items():
                setattr(pacing, name, value)
            pacing.save()
            record(actor, CHANGE_PACING, _SUBJECT, before=before, after=after)
            for run in Run.objects.filter(state__in=ACTIVE_STATES, lease=""):
                nudge(run)
        return pacing


def _clean(values: Mapping[str, Any]) -> dict[str, Any]:
    cleaned, problems = {}, {}
    for name, value in values.items():
        try:
            cleaned[name] = _clean_one(name, value)
        except ValidationError as error:
            problems[name] = error.messages
    if problems:
        raise ValidationError(problems)
    return cleaned


def _clean_one(name: str, value: Any) -> Any:
    if name == "windows":
        return clean_windows(value)
    if name == "time_zone":
        return clean_time_zone(value)
    limits = {
        "batch_size": (1, settings.RETENTION_BATCH_SIZE),
        "duty_cycle": (min(LEAST_DUTY_CYCLE, settings.RETENTION_DUTY_CYCLE), settings.RETENTION_DUTY_CYCLE),
        "rows_per_second": (1, 10_000_000),
        "max_queue_lag_seconds": (1, 86_400),
        "max_log_used_percent": (1, 100),
    }
    if name not in limits:
        raise ValidationError(_("Unknown field."))
    least, most = limits[name]
    types = (int, float) if name == "duty_cycle" else (int,)
    if value is not None and not (type(value) in types and least <= value <= most):
        raise ValidationError(
            _("Write a number from %(least)s to %(most)s, or leave it empty.")
            % {"least": least, "most": most}
        )
    return value

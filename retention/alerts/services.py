"""Raising and clearing alerts. The overview, the notifications and the metrics all read them from here."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

from retention.alerts.models import Alert

KINDS: dict[str, "AlertKind"] = {}


class Wording(NamedTuple):
    title: str
    text: str  # the cause and the way out
    path: str = ""


@dataclass(frozen=True)
class AlertKind:
    """Declare it in a module that its app's `chores` or `models` imports, so that every process knows it."""

    name: str
    words: Callable[..., Wording]  # given the facts as keyword arguments
    stops_work: bool = True

    def __post_init__(self) -> None:
        KINDS[self.name] = self

    def report(self, about: str = "", **facts: Any) -> None:
        """Writes nothing if it stands already with these facts, so it is cheap to repeat."""
        alert, _ = Alert.objects.get_or_create(kind=self.name, about=about, defaults={"facts": facts})
        if alert.facts != facts:
            Alert.objects.filter(pk=alert.pk).update(facts=facts)

    def clear(self, about: str = "") -> None:
        if alert := self.standing(about):
            Alert.objects.filter(pk=alert.pk).delete()

    def standing(self, about: str = "") -> Alert | None:
        return Alert.objects.filter(kind=self.name, about=about).first()


def standing_alerts() -> list[tuple[Alert, AlertKind, Wording]]:
    """Those that stop work first."""
    alerts = [(alert, KINDS[alert.kind]) for alert in Alert.objects.filter(kind__in=KINDS).order_by("pk")]
    alerts.sort(key=lambda pair: not pair[1].stops_work)
    return [(alert, kind, kind.words(**alert.facts)) for alert, kind in alerts]

from datetime import timedelta

from django.db import transaction
from django.urls import reverse

from retention.accounts.models import Role
from retention.accounts.roles import holders
from retention.alerts.models import Alert
from retention.alerts.services import standing_alerts
from retention.dashboard.gathering import gather_due
from retention.notifications.outbox import in_installation_language, notify
from retention.worker.chores import chore


def send_new_alerts() -> None:
    with in_installation_language():
        unsent = [(alert, wording) for alert, _, wording in standing_alerts() if not alert.notified]
    for alert, wording in unsent:
        with transaction.atomic():
            if Alert.objects.filter(pk=alert.pk, notified=False).update(notified=True):
                notify(
                    event=f"alert.{alert.kind}",
                    title=wording.title,
                    body=wording.text,
                    path=wording.path or reverse("dashboard:overview"),
                    people={*holders(Role.OPERATOR), *holders(Role.ADMIN)},
                )


chore(every=timedelta(seconds=10))(gather_due)
chore(every=timedelta(seconds=10))(send_new_alerts)

from io import StringIO

from django.core.management import call_command

from retention.alerts.services import standing_alerts
from retention.audit.models import ChainHead
from retention.installation.chores import watch_console
from retention.installation.models import Console
from tests.audit.history import move_head, tamper


def alerts():
    """After the worker's next look."""
    watch_console()
    return [kind.name for _, kind, _ in standing_alerts()]


def command(*arguments):
    call_command(*arguments, stdout=(out := StringIO()))
    return out.getvalue()


def back_up():
    """Returns what puts the history and the pin back as they are now."""
    length, console = ChainHead.objects.get().length, Console.objects.get()

    def restore():
        tamper(
            f"DELETE FROM audit_entry WHERE id > {length}",
            f"DELETE FROM audit_word WHERE entry_id > {length}",
        )
        move_head(length)
        console.save()

    return restore

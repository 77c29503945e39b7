"""Taking a search through the real service, with this process as the worker."""

from django.utils import timezone

from retention.searches.models import Search
from retention.searches.services import start_search
from retention.searches.tasks import work


def one_turn(search, seconds=60):
    """With no seconds, one page. The search is woken early if it is waiting."""
    Search.objects.filter(pk=search.pk, state="waiting").update(wake_at=timezone.now())
    work(seconds)
    return Search.objects.get(pk=search.pk)


def searched(actor, text, table="dlq", filter=None):
    return one_turn(start_search(actor, table=table, text=text, filter=filter))


def found(search):
    return list(search.matches.order_by("pk").values_list("key", flat=True))

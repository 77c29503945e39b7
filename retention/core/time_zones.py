from functools import cache
from zoneinfo import available_timezones


@cache
def zone_names() -> frozenset[str]:
    # These two are settings of the machine, not places.
    return frozenset(available_timezones() - {"Factory", "localtime"})

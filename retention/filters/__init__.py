"""Input of the one filter, `store.filters.Filter`: which jobs a hold, purge, restore or list is about."""

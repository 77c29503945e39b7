"""The one filter: which jobs a hold, a purge, a restore or a list is about."""

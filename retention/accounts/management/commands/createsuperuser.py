from retention.accounts.management.base import ReplacedCommand


class Command(ReplacedCommand):
    help = "The console has roles, not superusers. Use: add_user NAME --role admin"

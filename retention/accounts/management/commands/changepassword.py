from retention.accounts.management.base import ReplacedCommand


class Command(ReplacedCommand):
    help = "This would not be audited. Use: reset_sign_in NAME --link, or --password-stdin"

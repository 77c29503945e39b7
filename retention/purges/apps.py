from django.apps import AppConfig


class PurgesConfig(AppConfig):
    name = "retention.purges"

    def ready(self) -> None:
        from retention.receipts.services import issue_receipt
        from retention.runs.tasks import run_stopped

        run_stopped.connect(issue_receipt)

from django.apps import AppConfig


class PurgesConfig(AppConfig):
    name = "retention.purges"

    def ready(self) -> None:
        from retention.purges.receipts import issue_receipt
        from retention.runs.signals import run_stopped

        run_stopped.connect(issue_receipt)

from django.apps import AppConfig
from django.contrib.auth.signals import user_logged_in


class AccountsConfig(AppConfig):
    name = "retention.accounts"

    def ready(self) -> None:
        from retention.accounts import sessions

        user_logged_in.connect(sessions.begin)

from django.contrib.auth.signals import user_logged_in

from retention.accounts import sessions

user_logged_in.connect(sessions.begin)

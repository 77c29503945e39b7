"""The django-q2 worker: its supervisor, heartbeat and periodic chores."""

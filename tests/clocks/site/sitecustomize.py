"""Moves the console's clock, in every process that finds this folder on its path, by the days in a file."""

import os
from datetime import timedelta
from pathlib import Path

from django.utils import timezone

_true_now = timezone.now
timezone.now = lambda: _true_now() + timedelta(days=int(Path(os.environ["DAYS_AHEAD_FILE"]).read_text()))

from django.dispatch import Signal

# Sent by a worker, with `run`, once a run has ended and its totals are final. It is sent again if a receiver
# raises or the worker dies, and after each later end of a run that was resumed.
run_stopped = Signal()

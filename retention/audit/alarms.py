"""How the audit history calls for help. Receivers live in `audit_alarms` modules of the layers above."""

from django.dispatch import Signal

# Sent with `findings`, when a verification fails or the chain is too damaged to sign.
verification_failed = Signal()
# Sent with `cause`, when a key or a storage keeps a checkpoint from being written.
checkpoint_failed = Signal()

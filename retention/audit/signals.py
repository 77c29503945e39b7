"""How the audit history calls for help, or asks leave. Receivers live in `receivers` modules above."""

from django.dispatch import Signal

# Sent with `findings`, when a verification fails or the chain is too damaged to sign.
verification_failed = Signal()
# Sent with `cause`, when a key or a storage keeps a checkpoint from being written.
checkpoint_failed = Signal()

# Sent with `actions`, once at the end of a change that recorded any, in its transaction and under its lock.
changed = Signal()

# A receiver of these two objects by raising an ExpectedFailure.
# Sent after the checkpoints in the export storage were listed: is the storage really there?
storage_listed = Signal()
# Sent before a checkpoint is signed and stored: is this console the one that may write?
about_to_sign = Signal()

"""The keys that encrypt exports and sign receipts and checkpoints."""

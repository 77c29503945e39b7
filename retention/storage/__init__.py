"""The export storage, a folder or a bucket, which holds exports and audit checkpoints."""

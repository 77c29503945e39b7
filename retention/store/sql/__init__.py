"""What the dialects share. A store is a session, a catalog and a writer, and `store.py` joins them."""

"""Finding jobs by the text in them. The worker searches, and only ids come back."""

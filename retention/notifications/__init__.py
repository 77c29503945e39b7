"""Messages to people and chat channels, sent through an outbox."""

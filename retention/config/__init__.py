"""Settings, routes, the entry point and start-up checks."""

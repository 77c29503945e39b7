"""Settings, routes, the entry point and start-up checks."""

import sys

# Here, because every way in passes here before it imports what Windows lacks.
if sys.platform == "win32":
    sys.exit("Retention Console does not run on Windows itself. Use WSL2 or Docker: see docs/quick-start.md.")

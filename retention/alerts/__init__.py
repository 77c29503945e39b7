"""Standing problems in the world around the console, each with its cause and the way out."""

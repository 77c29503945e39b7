"""Small pieces that every feature uses."""

"""The copies that runs make: their files, their life, their pages and their API."""

"""Writing to disk: whole or not at all, and with nothing in it that can run."""

"""Looking for what would make a score misleading."""

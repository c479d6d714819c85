"""Encoders turn columns into views. Adding one takes a file and a line in `catalogue.ENCODERS`."""

"""Choosing what to label next, and keeping the answers."""

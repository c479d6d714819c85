"""Scores that can be believed: folds, choosing, calibration, metrics and their intervals."""

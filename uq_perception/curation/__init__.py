"""Keeping the frames that are worth labelling."""

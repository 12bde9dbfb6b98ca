"""Reads the files that people have scenes in."""

"""Meshes from files or from the home generator, and their free space."""

"""Measurements of speed and accuracy against independent references."""

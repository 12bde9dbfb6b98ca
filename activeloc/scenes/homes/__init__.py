"""Seeded, furnished homes: a layout of simple solids, and the mesh that is made from it."""

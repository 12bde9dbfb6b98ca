"""Passive localizers, and the protocol that they follow."""

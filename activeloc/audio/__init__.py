"""Binaural echoes: propagation, materials, HRTFs, signals and back ends."""

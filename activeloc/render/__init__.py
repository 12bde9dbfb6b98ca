"""RGB-D rendering and sensor noise."""

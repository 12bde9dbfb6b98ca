"""Where the package keeps its data."""

from pathlib import Path

ASSETS = Path(__file__).parents[1] / "assets"

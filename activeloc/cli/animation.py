"""Episodes as an animation of the dashboard."""

from pathlib import Path
from typing import Any

from activeloc.core.errors import ConfigError

_STEP_MS, _PAUSE_MS = 200, 1500


class Animation:
    def __init__(self, out: Path) -> None:
        if out.suffix.lower() not in (".gif", ".webp"):
            raise ConfigError(f"The animation must be a .gif or a .webp, not {out}.")
        self._out = out
        self._frames: list[Any] = []
        self._durations: list[int] = []

    def add(self, picture: Any) -> None:
        from PIL import Image

        self._frames.append(Image.fromarray(picture).quantize(method=Image.Quantize.FASTOCTREE))
        self._durations.append(_STEP_MS)

    def pause(self) -> None:
        self._durations[-1] = _PAUSE_MS

    def save(self) -> None:
        from activeloc.core.storage import replacing

        first, *others = self._frames
        with replacing(self._out) as draft:
            first.save(draft, save_all=True, append_images=others, duration=self._durations, loop=0)
        print(f"Saved {self._out}")

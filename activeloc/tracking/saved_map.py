"""The folder that `PriorMap.save` writes."""

import functools
import os
from pathlib import Path
from typing import Any

from activeloc.core.arrays import Array
from activeloc.core.errors import ConfigError, StorageError
from activeloc.core.storage import read_bundle, read_document, read_stored
from activeloc.geometry.camera import Camera
from activeloc.localizers.registry import LocalizerSpec, is_builtin
from activeloc.mapping.key_frames import KeyFrames
from activeloc.mapping.model import SceneModel
from activeloc.scenes.floor_plan import FloorPlan
from activeloc.scenes.scene import Scene
from activeloc.tracking.config import TrackerConfig, without_retired

FORMAT = ("activeloc-map", 3)
ARRAYS_FORMAT = ("activeloc-map-arrays", 1)
DOCUMENT = "map.json"


def is_saved_map(source: Any) -> bool:
    return isinstance(source, str | os.PathLike) and os.path.isfile(_document(source))


def _document(folder: str | os.PathLike[str]) -> Path:
    return Path(os.path.expanduser(folder), DOCUMENT)


class SavedMap:
    """Its parts, which need no localizer to be read. The large ones are read on first use."""

    def __init__(self, folder: str | os.PathLike[str]) -> None:
        if not is_saved_map(folder):
            raise StorageError(f"{folder} is no saved map: it has no {DOCUMENT}.")
        self.folder, path = folder, _document(folder)
        document = read_document(path, FORMAT)
        self.parts = read_bundle(path, document)
        self.facts: dict[str, Any]
        self.arrays: dict[str, Array]
        self.facts, self.arrays = read_stored(self.parts, ARRAYS_FORMAT)
        self.config = TrackerConfig(**without_retired(self.facts["config"]))
        if document["version"] == 1 and not self.facts["why_no_plan"]:
            self.config = self.config.replace(observations=(*self.config.observations, "belief"))
        self.camera = Camera(*self.facts["camera"])
        self.plan: FloorPlan | str = self.facts["why_no_plan"] or FloorPlan(self.arrays)

    @functools.cached_property
    def key_frames(self) -> KeyFrames | None:
        folder = self.parts / "frames"
        return KeyFrames.load(folder) if folder.is_dir() else None

    def read_mesh(self) -> Scene:
        return SceneModel.load(self.parts / "model").mesh

    def own_localizer(self) -> LocalizerSpec:
        """A file never names code to import."""
        name: str = self.facts["localizer"]
        if not is_builtin(name):
            raise ConfigError(
                f"The map in {self.folder} was made with a localizer of your own "
                f"({name or 'a factory'!r}). Give it again, as the localizer."
            )
        return name

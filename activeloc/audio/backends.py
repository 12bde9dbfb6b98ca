"""`make_echo_sensor`."""

import pkgutil
from typing import Any

from activeloc.audio.config import EchoConfig
from activeloc.audio.sensor import EchoSensor
from activeloc.scenes.loading import SceneSource, load_scene

_BACKENDS = {
    "builtin": "activeloc.audio.builtin:TracedEchoes",
    "soundspaces": "activeloc.audio.soundspaces:SoundSpacesEchoes",
    "precomputed": "activeloc.audio.precomputed:PrecomputedEchoes",
}


def make_echo_sensor(scene: SceneSource, backend: str = "builtin", **options: Any) -> EchoSensor:
    """A sensor with `.impulse_response(pose)` and `.record(pose)`. Options are `EchoConfig`'s."""
    config = EchoConfig().replace(backend=backend, **options)
    sensor: EchoSensor = pkgutil.resolve_name(_BACKENDS[config.backend])(load_scene(scene), config)
    return sensor

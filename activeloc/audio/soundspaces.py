"""Drives the SoundSpaces 2.0 engine (CC BY-NC 4.0; Linux on x86-64 only)."""

import json
import tempfile
import threading
from pathlib import Path
from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

from activeloc.audio.config import EchoConfig
from activeloc.audio.hrtf import needs_correction
from activeloc.audio.materials import assign_materials
from activeloc.audio.sensor import EchoSensor
from activeloc.audio.signals import BANDS_HZ
from activeloc.core.arrays import Array
from activeloc.core.errors import ConfigError
from activeloc.core.extras import import_extra
from activeloc.scenes.scene import Scene

_ENGINE_FROM_WORLD = np.array([[1.0, 0, 0], [0, 0, 1], [0, -1, 0]])  # The engine is Y-up.
_CAMERA_FROM_HEAD = np.diag([1.0, -1, -1])  # Its head looks down -Z.
# With head and speaker both at x = 0, the engine's direct sound can allocate without end.
_ASIDE_M = np.array([1.3e-5, 1.7e-5, 1.1e-5])


class SoundSpacesEchoes(EchoSensor):
    """The engine, given this project's materials. `settings` override fields of its own config."""

    def __init__(self, scene: Scene, config: EchoConfig, **settings: Any) -> None:
        super().__init__(config)
        engine = import_extra("rlr_audio_propagation", "soundspaces")
        engine_config = engine.Config()
        for name, value in {
            "sample_rate": config.sample_rate,
            "max_ir_length": config.duration_s,
            **settings,
        }.items():
            setattr(engine_config, name, value)
        self._context, self._lock = engine.Context(engine_config), threading.Lock()
        self._add_scene(scene)
        self._context.add_source()
        kinds = engine.ChannelLayoutType
        layout = (kinds.Binaural, 2) if config.receiver == "binaural" else (kinds.Mono, 1)
        self._context.add_listener(engine.ChannelLayout(*layout))
        if config.hrtf is not None:
            if not config.hrtf.is_file():
                raise ConfigError(f"There is no SOFA file at {config.hrtf}.")
            if needs_correction(config.hrtf):
                raise ConfigError(
                    f"{config.hrtf} has mirrored ears or lacks directions, and SoundSpaces would "
                    "take it as it is. Use the built-in back end, which corrects it."
                )
            self._context.set_listener_hrtf(0, str(config.hrtf))

    def _add_scene(self, scene: Scene) -> None:
        materials = assign_materials(scene, self.config)
        curves, part_kinds = np.unique(
            np.column_stack([materials.absorption, materials.scattering]),
            axis=0,
            return_inverse=True,
        )
        table = [
            {
                "name": f"kind{index:05d}",
                "labels": [f"kind{index:05d}"],
                "absorption": np.column_stack([BANDS_HZ, curve[:-1]]).ravel().tolist(),
                "scattering": [20.0, curve[-1], 20000.0, curve[-1]],
                "transmission": [20.0, 0.0, 20000.0, 0.0],
                "damping": [20.0, 0.0, 20000.0, 0.0],  # Of sound inside the material.
                "density": 1000.0,
                "speed": 1500.0,
            }
            for index, curve in enumerate(curves)
        ]
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "materials.json")
            path.write_text(json.dumps({"materials": table}))
            self._context.set_material_database_json(str(path))
        self._context.add_object()
        self._context.add_mesh_vertices((scene.vertices @ _ENGINE_FROM_WORLD.T).ravel().tolist())
        face_kinds = part_kinds[scene.surface.face_parts]
        for index, material in enumerate(table):
            self._context.add_mesh_indices(
                scene.faces[face_kinds == index].ravel().tolist(), 3, material["name"]
            )
        self._context.finalize_object_mesh(0)

    def simulate(self, pose: Array, speaker: Array) -> None:
        head = Rotation.from_matrix(_ENGINE_FROM_WORLD @ pose[:3, :3] @ _CAMERA_FROM_HEAD)
        self._context.set_source_position(0, (_ENGINE_FROM_WORLD @ speaker + _ASIDE_M).tolist())
        self._context.set_listener_position(0, (_ENGINE_FROM_WORLD @ pose[:3, 3]).tolist())
        self._context.set_listener_orientation_quaternion(0, np.roll(head.as_quat(), 1).tolist())
        self._context.simulate()

    def _respond(self, pose: Array, speaker: Array) -> Array:
        with self._lock:
            self.simulate(pose, speaker[0])
            response = self._context.get_listener_source_audio(0, 0)
        return self._split(np.nan_to_num(response), float(np.linalg.norm(speaker[0] - pose[:3, 3])))

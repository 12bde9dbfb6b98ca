"""ActiveLoc: active camera localization with RGB-D and binaural echoes.

Importing the package registers `ActiveLoc-v0` with Gymnasium. Public names load on first use.
"""

import importlib
from typing import Any

import gymnasium

__version__ = "0.2.0"

_HOMES = {
    "Action": "agents.actions",
    "ActiveLocError": "core.errors",
    "Answer": "agents.protocol",
    "Briefing": "tracking.briefing",
    "Camera": "geometry.camera",
    "EnvConfig": "envs.config",
    "EpisodeSet": "benchmark.episodes",
    "Estimate": "localizers.protocol",
    "Fix": "tracking.fix",
    "FlatAgent": "agents.flat",
    "FlatEncoder": "agents.encoder",
    "FlatObservation": "envs.flat",
    "Frame": "geometry.frame",
    "Hypothesis": "localizers.protocol",
    "PriorMap": "tracking.prior_map",
    "Results": "benchmark.results",
    "Scene": "scenes.scene",
    "SceneModel": "mapping.model",
    "Tracker": "tracking.tracker",
    "VectorFlatObservation": "envs.flat",
    "advise": "tracking.advice",
    "check_localizer": "localizers.checker",
    "draw_advice": "tracking.advice_picture",
    "extend_map": "tracking.extension",
    "level_pose": "geometry.poses",
    "load_scene": "scenes.loading",
    "make_agent": "agents.registry",
    "make_echo_sensor": "audio.backends",
    "make_localizer": "localizers.registry",
    "make_renderer": "render.backends",
    "pose_error": "geometry.poses",
    "pose_from_habitat": "recordings.foreign_poses",
    "read_echo": "audio.recorded",
    "read_recording": "recordings.reader",
    "replay": "benchmark.replay",
    "run_benchmark": "benchmark.runner",
    "spectrogram": "audio.signals",
}
__all__ = [name for name in _HOMES if name != "FlatEncoder"]  # That needs an extra.


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'activeloc' has no attribute {name!r}")
    return getattr(importlib.import_module(f"activeloc.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]


gymnasium.register(
    "ActiveLoc-v0",
    entry_point="activeloc.envs.env:ActiveLocEnv",
    vector_entry_point="activeloc.envs.vector:ActiveLocVectorEnv",
)

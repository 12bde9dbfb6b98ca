"""Makes agents by name."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

from activeloc.agents.protocol import Agent
from activeloc.core.errors import PluginError
from activeloc.core.extras import import_torch
from activeloc.core.paths import ASSETS
from activeloc.core.plugins import create_plugin
from activeloc.tracking.config import StopRule

type AgentSpec = str | os.PathLike[str] | Callable[[], Agent]

_SHIPPED = ("ppo", "ppo-full", "recurrent", "anl")
_BUILTIN = {
    "no-movement": "activeloc.agents.simple:NoMovement",
    "random": "activeloc.agents.simple:RandomWalk",
    "turn-around": "activeloc.agents.simple:TurnAround",
    "camera-descent-1": "activeloc.agents.privileged:CameraDescent",
    "camera-descent-2": "activeloc.agents.privileged:DeepCameraDescent",
    "oracle": "activeloc.agents.privileged:Oracle",
    "scene-descent": "activeloc.agents.scene_descent:SceneDescent",
    "active-markov": "activeloc.agents.markov:ActiveMarkov",
    "planner": "activeloc.agents.planner:Planner",
}


def make_agent(spec: AgentSpec, **options: Any) -> Agent:
    """An agent, from a name, `module:Class`, a trained policy's folder or a factory."""
    if isinstance(spec, str | os.PathLike):
        spec = os.fspath(spec)
        if folder := policy_folder(spec):
            import_torch()
            from activeloc.agents.policy import load_policy

            return load_policy(folder, **options)
    agent: Agent = create_plugin("agent", spec, _BUILTIN | dict.fromkeys(_SHIPPED, ""), options)
    for method in ("reset", "act"):
        if not callable(getattr(agent, method, None)):
            raise PluginError(f"The agent {type(agent).__name__} has no method {method}.")
    return agent


def is_builtin_agent(spec: AgentSpec) -> bool:
    """Whether it runs this package's code alone, as a stored policy does too."""
    return (isinstance(spec, str) and spec in _BUILTIN) or policy_folder(spec) is not None


def policy_folder(spec: AgentSpec) -> Path | None:
    """A shipped policy, an exported one, or a training run's."""
    if not isinstance(spec, str | os.PathLike) or (name := os.fspath(spec)) in _BUILTIN:
        return None
    if name in _SHIPPED:
        return ASSETS / "policies" / name
    return next(
        (folder for folder in (Path(name, "policy"), Path(name)) if name and folder.is_dir()), None
    )


def is_privileged(agent: Agent) -> bool:
    return bool(getattr(agent, "privileged", False))


def stop_rule_of(agent: object, usual: StopRule) -> StopRule:
    """The rule that an agent declares. One that is content with the default takes `usual`."""
    declared: StopRule = getattr(agent, "stop", "verified")
    return usual if declared == "verified" else declared

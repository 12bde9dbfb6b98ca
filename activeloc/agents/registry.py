"""Makes agents by name."""

import os
from collections.abc import Callable
from typing import Any, TypeAlias

from activeloc.agents.protocol import Agent
from activeloc.core.errors import PluginError
from activeloc.core.plugins import blaming, create_plugin
from activeloc.envs.env import ActiveLocEnv

AgentSpec: TypeAlias = str | os.PathLike[str] | Callable[[], Agent]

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
    """An agent, from a name, `module:Class` or a factory."""
    agent: Agent = create_plugin(
        "agent", os.fspath(spec) if isinstance(spec, os.PathLike) else spec, _BUILTIN, options
    )
    for method in ("reset", "act"):
        if not callable(getattr(agent, method, None)):
            raise PluginError(f"The agent {type(agent).__name__} has no method {method}.")
    return agent


def is_privileged(agent: Agent) -> bool:
    return bool(getattr(agent, "privileged", False))


def brief(agent: Any, env: ActiveLocEnv, seed: int) -> None:
    """Starts an agent on the env's current episode, with what it is entitled to."""
    briefing = env.briefing
    with blaming(agent, "reset"):
        if hasattr(agent, "seed"):
            agent.seed(seed)
        agent.reset(briefing, *([env.look_ahead] if is_privileged(agent) else []))

"""Plays one episode, and records what the metrics need."""

import time
import traceback
from collections.abc import Callable
from typing import Any

import numpy as np
import pydantic

from activeloc.agents.actions import Action
from activeloc.agents.protocol import Agent
from activeloc.agents.registry import is_privileged
from activeloc.benchmark.calibration import tally
from activeloc.core.cache import digest
from activeloc.core.errors import ActiveLocError, PluginError
from activeloc.core.plugins import plugin_errors
from activeloc.envs.env import ActiveLocEnv, Info
from activeloc.geometry.poses import as_pose, pose_error


class Trace(pydantic.BaseModel, frozen=True):
    """What it takes to play an episode again, and to tell that it is the same."""

    observations: tuple[str, ...]
    actions: list[int | list[float]]  # Without a stop.
    marks: list[str]  # Of each step, the start included.


def mark_of(info: Info) -> str:
    """A short hash of the truth, the estimate and the verdict."""
    return digest(info["true_pose"], info["estimated_pose"], float(info["probability"]))[:6]


class Outcome(pydantic.BaseModel, frozen=True):
    success: bool = False
    steps: int = 0
    position_error: float | None = None  # None without an estimate.
    rotation_error: float | None = None
    stopped: bool = False  # By the stop rule, or by the agent under "agent"; not by the limit.
    collisions: int = 0
    right_estimates: int = 0  # Frames whose estimate was right,
    accepted_estimates: int = 0  # and those of them that the stop rule accepted.
    calibration: list[tuple[int, int, float, int]] = []  # As `calibration.tally` gives it.
    seconds: float = 0.0
    path: list[tuple[float, float]] = []
    failure: str | None = None  # What a plug-in raised, or how it crashed.
    traceback: str | None = None
    trace: Trace | None = None
    story: str | None = None  # As `pack_story` gives it.


def play_episode(
    env: ActiveLocEnv,
    agent: Agent,
    start: dict[str, Any] | int,
    agent_seed: int = 0,
    use_answer: bool = True,
    on_frame: Callable[[], object] = lambda: None,
) -> Outcome:
    """`start` is reset options, or a seed. An `ActiveLocError` ends the episode as a failure."""
    infos: list[Info] = []
    actions: list[Any] = []

    def trace() -> Trace | None:
        marks, names = [*map(mark_of, infos)], env.config.observations
        return Trace(observations=names, actions=actions, marks=marks) if infos else None

    began = time.perf_counter()
    try:
        observation, info = (
            env.reset(seed=start) if isinstance(start, int) else env.reset(options=start)
        )
        infos.append(info)
        on_frame()
        _brief(agent, env, agent_seed)
        began = time.perf_counter()
        stopped, truncated = info["localized"] and env.config.stop != "agent", False
        while not (stopped or truncated):
            with plugin_errors(agent, "act"):
                action = agent.act(observation)
            if isinstance(action, Action) and action == Action.STOP and env.config.stop != "agent":
                break  # It has no move to offer.
            observation, _, stopped, truncated, info = env.step(action)
            if env.actions.decode(action) is not None:
                infos.append(info)
                actions.append(env.actions.plain(action))
                on_frame()
        errors = _final_errors(
            agent, infos, use_answer and not (stopped and env.config.stop != "agent")
        )
    except ActiveLocError as error:
        return Outcome(
            steps=env.config.max_steps,
            failure=str(error),
            traceback=traceback.format_exc(),
            trace=trace(),
        )
    has_estimate = bool(np.isfinite(errors[0]))
    return Outcome(
        success=env.config.succeeds(*errors),
        steps=len(infos) - 1,
        position_error=errors[0] if has_estimate else None,
        rotation_error=errors[1] if has_estimate else None,
        stopped=stopped,
        collisions=sum(each["collided"] for each in infos),
        right_estimates=sum(each["is_success"] for each in infos),
        accepted_estimates=sum(each["is_success"] and each["localized"] for each in infos),
        calibration=tally(
            *([each[name] for each in infos] for name in ("probability", "is_success"))
        ),
        seconds=time.perf_counter() - began,
        path=np.round([each["true_pose"][:2, 3] for each in infos], 2).tolist(),
        trace=trace(),
    )


def _brief(agent: Any, env: ActiveLocEnv, seed: int) -> None:
    """Starts an agent on the env's current episode, with what it is entitled to."""
    briefing = env.briefing
    with plugin_errors(agent, "reset"):
        if hasattr(agent, "seed"):
            agent.seed(seed)
        agent.reset(briefing, *([env.look_ahead] if is_privileged(agent) else []))


def _final_errors(agent: Any, infos: list[Info], use_answer: bool) -> tuple[float, float]:
    pose, step = None, len(infos) - 1
    if use_answer and hasattr(agent, "answer"):
        with plugin_errors(agent, "answer"):
            pose, step = agent.answer()
        if step not in range(len(infos)):
            raise PluginError(
                f"{type(agent).__name__}.answer refers to step {step!r} of {len(infos) - 1}."
            )
    if pose is None:
        return infos[step]["position_error"], infos[step]["rotation_error"]
    return pose_error(as_pose(pose), infos[step]["true_pose"])

"""Makes localizers by name, and calls them safely."""

import contextlib
import copy
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from activeloc.core.arrays import Array
from activeloc.core.errors import ConfigError, PluginError, unknown_name
from activeloc.core.plugins import create_plugin, plugin_digest, plugin_errors
from activeloc.geometry.frame import Frame
from activeloc.geometry.poses import as_pose
from activeloc.localizers.protocol import Estimate, Hypothesis, Localizer

type LocalizerSpec = str | Callable[[], Localizer]

SENSORS = ("rgb", "depth", "echo", "odometry")
_MOST_NATS = 30.0
_BUILTIN = {
    "forest": "activeloc.localizers.forest:Forest",
    "dsac": "activeloc.localizers.dsac:Dsac",
    "dsac-rgb": "activeloc.localizers.dsac:RgbDsac",
    "features": "activeloc.localizers.features:Features",
    "echo": "activeloc.audiovisual.matching:EchoMatching",
    "echo-odometry": "activeloc.audiovisual.matching:EchoOdometry",
    "echo-retrieval": "activeloc.audiovisual.retrieval:EchoRetrieval",
    "av-retrieval": "activeloc.audiovisual.retrieval:GatedRetrieval",
    "posenet": "activeloc.audiovisual.regression:PoseNet",
    "posenet-quaternion": "activeloc.audiovisual.regression:QuaternionPoseNet",
    "echo-regression": "activeloc.audiovisual.regression:EchoRegression",
    "av-regression": "activeloc.audiovisual.regression:AvRegression",
}
_WRAPPERS = {
    "icp": "activeloc.localizers.refinement:IcpRefined",
    "sequential": "activeloc.localizers.sequential:Sequential",
    "sequential-echo": "activeloc.localizers.sequential:EchoSequential",
}


def make_localizer(spec: LocalizerSpec, **options: Any) -> Localizer:
    """An unfitted localizer, from a name, `module:Class` or a factory.

    `+icp` or `+sequential` after a name wraps that localizer; `sequential` alone wraps the forest.
    `options` go to the innermost one.
    """
    if isinstance(spec, str) and ("+" in spec or spec in _WRAPPERS):
        inner, _, wrapper = spec.rpartition("+")
        if wrapper not in _WRAPPERS:
            raise PluginError(unknown_name("wrapper", wrapper, _WRAPPERS))
        return create_plugin(
            "localizer", wrapper, _WRAPPERS, {"inner": make_localizer(inner or "forest", **options)}
        )
    localizer: Localizer = create_plugin("localizer", spec, _BUILTIN | _WRAPPERS, options)
    for method in ("fit", "localize"):
        if not callable(getattr(localizer, method, None)):
            raise PluginError(f"The localizer {type(localizer).__name__} has no method {method}.")
    for sensor in sensors_of(localizer):
        if sensor not in SENSORS:
            raise PluginError(unknown_name("sensor", sensor, SENSORS))
    return localizer


def sensors_of(localizer: Localizer) -> tuple[str, ...]:
    return tuple(getattr(localizer, "sensors", ("rgb", "depth")))


def view_for(localizer: Localizer, frame: Frame) -> Frame:
    """The frame without the depth or the echo, if the localizer has not declared them."""
    sensors = sensors_of(localizer)
    if "rgb" in sensors:
        frame.require_image()
    unwanted = [
        name for name in ("depth", "echo") if name not in sensors and vars(frame)[name] is not None
    ]
    return frame.without(*unwanted) if unwanted else frame


def flaws_for(localizer: Any, frame: Frame) -> dict[str, float]:
    """Why the localizer could not use the frame, if it can say."""
    if not hasattr(localizer, "flaws"):
        return {}
    with plugin_errors(localizer, "flaws"):
        return dict(localizer.flaws(view_for(localizer, frame)))


def likelihood_of(localizer: Any, frame: Frame) -> Callable[[Array], Array] | None:
    """Its log likelihood of the frame at (n, 3) places, if it has one."""
    if not hasattr(localizer, "log_likelihood"):
        return None

    def at(places: Array) -> Array:
        # A localizer may refuse, as `echo` does if it had no scene model to predict from.
        with plugin_errors(localizer, "log_likelihood"), contextlib.suppress(ConfigError):
            values = localizer.log_likelihood(view_for(localizer, frame), places.astype(float))
            return np.nan_to_num(np.reshape(values, len(places))).clip(-_MOST_NATS, _MOST_NATS)
        return np.zeros(len(places))

    return at


def is_stateful(localizer: Localizer) -> bool:
    return hasattr(localizer, "reset")


def copy_of(localizer: Localizer) -> Localizer:
    with plugin_errors(localizer, "__deepcopy__"):
        return copy.deepcopy(localizer)


def is_builtin(spec: object) -> bool:
    """Whether a name stands for this package's code alone."""
    return isinstance(spec, str) and all(name in _BUILTIN | _WRAPPERS for name in spec.split("+"))


def forget(localizer: Any) -> None:
    """Ends the episode for a localizer that remembers frames."""
    if is_stateful(localizer):
        with plugin_errors(localizer, "reset"):
            localizer.reset()


def cache_key(unfitted: Localizer) -> str | None:
    """A hash of a localizer's code and settings; None where its fit cannot be cached."""
    if not (hasattr(unfitted, "save") and hasattr(unfitted, "load")):
        return None
    return plugin_digest(unfitted)


def localize_safely(
    localizer: Localizer, frame: Frame, rng: np.random.Generator, hypotheses: int = 0
) -> Estimate | None:
    """A checked copy of the estimate. One that is not a finite rigid pose counts as a failure."""
    with plugin_errors(localizer, "localize"):
        estimate = localizer.localize(frame, rng)
        if estimate is None:
            return None
        if not isinstance(estimate, Estimate):
            raise PluginError(
                f"{type(localizer).__name__}.localize must return an Estimate or None, "
                f"not {type(estimate).__name__}."
            )
        try:
            pose, confidence = as_pose(estimate.pose), float(estimate.confidence)
        except ConfigError:
            return None
        kept = []
        for other, weight in estimate.hypotheses[:hypotheses]:
            try:
                if 0 < weight < math.inf:
                    kept.append(Hypothesis(as_pose(other), float(weight)))
            except ConfigError:
                continue
    return Estimate(
        pose, min(confidence, 1.0) if confidence > 0 else 0.0, kept or [Hypothesis(pose, 1.0)]
    )

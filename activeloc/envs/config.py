"""Every option of `ActiveLoc-v0`."""

from typing import Annotated, Any, Literal

from pydantic import Field, PositiveInt

from activeloc.core.config import Options, with_defaults
from activeloc.sim.config import WorldConfig
from activeloc.sim.starts import HardStartsConfig
from activeloc.tracking.config import TrackerConfig

_PRESETS: dict[str, dict[str, Any]] = {
    "paper": {
        "resolution": (640, 480),
        "stop": "icp",
        "maps": {"camera_size": 256, "spacing_m": 0.2, "world_points": 16384},
        "reward": {"slack": -0.1},
    },
    "grid": {
        "motion": {
            "grid": True,
            "forward_m": 0.5,
            "turn_deg": 90,
            "forward_noise_m": 0,
            "turn_noise_rad": 0,
        },
    },
}


class StreamConfig(Options):
    """How an endless stream of scenes, or a long list, is gone through."""

    scenes: Annotated[int, Field(ge=1, le=40)] = 8  # That episodes are drawn from at a time.
    episodes: PositiveInt = 20  # Of one env, before the oldest scene gives way to a new one.
    seed: Annotated[int, Field(ge=0, lt=10**8)] = 0


class EnvConfig(WorldConfig, TrackerConfig):
    """The simulator's options, the tracker's, and how episodes start."""

    preset: Literal["paper", "grid"] | None = None
    starts: Literal["random", "hard"] = "random"
    start_draws: PositiveInt = 20
    hard_starts: HardStartsConfig = HardStartsConfig()
    stream: StreamConfig = StreamConfig()

    @classmethod
    def _expanded(cls, options: dict[str, Any]) -> dict[str, Any]:
        preset = _PRESETS.get(str(options.get("preset")), {})
        return with_defaults(super()._expanded(options), preset)

    @property
    def wrong_stop_penalty(self) -> float:
        if self.reward.wrong_stop is not None:
            return self.reward.wrong_stop
        return 100 * abs(self.reward.slack) if self.stop == "agent" else 0.0

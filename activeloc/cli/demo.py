"""`activeloc demo`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from activeloc.cli.animation import Animation
from activeloc.cli.common import SCENE_HELP, Settings, allow_local_plugins, parse_settings, verdict
from activeloc.core.errors import PluginError


def demo(
    scene: Annotated[str, typer.Option(help=SCENE_HELP)] = "home:3",
    agent: str = "planner",
    localizer: str = "sequential",
    episodes: Annotated[int, typer.Option(min=1)] = 4,
    seed: Annotated[int, typer.Option(min=0)] = 0,
    out: Annotated[Path, typer.Option(help="The animation: .gif or .webp.")] = Path("demo.gif"),
    settings: Settings = None,
) -> None:
    """Watch an agent localize itself, and save the animation."""
    from activeloc.agents.registry import make_agent
    from activeloc.benchmark.play import play_episode
    from activeloc.envs.env import ActiveLocEnv

    animation = Animation(out)
    allow_local_plugins()
    player = make_agent(agent)
    print(
        f"Preparing {scene}. The first run also compiles the kernels, which takes about a minute.",
        flush=True,
    )
    options: dict[str, Any] = {"starts": "hard"} | parse_settings(settings)
    env = ActiveLocEnv(scene, localizer, "rgb_array", **options)

    def keep_frame() -> None:
        animation.add(env.render())

    for episode in range(episodes):
        outcome = play_episode(env, player, seed + episode, episode, on_frame=keep_frame)
        if outcome.failure:
            raise PluginError(outcome.failure)
        animation.pause()
        errors = outcome.position_error, outcome.rotation_error
        print(
            f"Episode {episode + 1}: {verdict(outcome.success, outcome.steps, *errors)}", flush=True
        )
    animation.save()

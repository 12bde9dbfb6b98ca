"""`activeloc train`."""

from pathlib import Path
from typing import Annotated

import typer

from activeloc.cli.common import allow_local_plugins, parse_settings
from activeloc.core.errors import ConfigError, unknown_name
from activeloc.core.extras import import_extra


def train(
    recipe: Annotated[
        str | None,
        typer.Argument(
            help="ppo (the default), ppo-full, recurrent, anl, no-exploration, no-camera-map or "
            "no-world-map."
        ),
    ] = None,
    out: Annotated[
        Path | None, typer.Option(help="The run's folder. The default is runs/RECIPE.")
    ] = None,
    steps: Annotated[
        int | None, typer.Option(help="Env steps of PPO. The default is 2,000,000.")
    ] = None,
    seed: int | None = None,
    scenes: Annotated[list[str] | None, typer.Option(help="The default is the recipe's.")] = None,
    resume: Annotated[bool, typer.Option("--resume", help="Continue the run in --out.")] = False,
    ray: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="A Ray cluster to join.")
    ] = None,
    settings: Annotated[
        list[str] | None,
        typer.Option(
            "--set",
            metavar="NAME=VALUE",
            help="Any option, such as policy.size=paper or env.light=dark.",
        ),
    ] = None,
) -> None:
    """Train a policy with RLlib's PPO."""
    for module in ("torch", "ray"):
        import_extra(module, "rllib")
    from activeloc.training import run
    from activeloc.training.config import RECIPES, TrainConfig

    if recipe is not None and recipe not in RECIPES:
        raise ConfigError(unknown_name("recipe", recipe, RECIPES))
    allow_local_plugins()
    folder = out or Path("runs", recipe or "ppo")
    given = {
        name: value
        for name, value in {"steps": steps, "seed": seed, "scenes": scenes}.items()
        if value is not None
    }
    config = (
        run.stored_config(folder) if resume else TrainConfig().replace(**RECIPES[recipe or "ppo"])
    )
    config = config.replace(**given | parse_settings(settings))
    print(f"The policy is in {run.train(config, folder, resume, ray)}")

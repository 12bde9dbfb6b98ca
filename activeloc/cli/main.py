"""The `activeloc` command. Each subcommand imports what it needs when it runs."""

import os
import sys
from typing import Annotated

import typer

from activeloc.cli import (
    audio,
    av,
    bench,
    cache,
    demo,
    inspect,
    maps,
    play,
    prepare,
    recordings,
    results,
    train,
)
from activeloc.cli.common import repeat_flags
from activeloc.core.errors import ActiveLocError

app = typer.Typer(
    help="Active camera localization with RGB-D and binaural echoes.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (
    demo.demo,
    play.play,
    inspect.inspect,
    prepare.prepare,
    cache.cache,
    bench.bench,
    results.replay,
    results.compare,
    train.train,
    recordings.relocalize,
    recordings.export,
    audio.audio,
):
    app.command()(command)
app.command("map")(maps.map_recording)
app.command()(maps.advise)
app.command()(maps.track)
app.command()(maps.plan)
app.add_typer(av.app, name="av")


@app.callback()
def _choose_device(
    device: Annotated[
        str | None, typer.Option(help="For PyTorch, such as cpu. The default is a GPU, if any.")
    ] = None,
) -> None:
    if device:
        os.environ["ACTIVELOC_DEVICE"] = device


def command_line(arguments: list[str]) -> list[str]:
    """As the parser takes it."""
    if {"bench", "train", "av"}.intersection(arguments[:3]):
        return repeat_flags(
            arguments, ("--scenes", "--localizer", "--agent", "--condition", "--strength")
        )
    return arguments


def main() -> None:
    try:
        app(command_line(sys.argv[1:]), prog_name="activeloc")
    except ActiveLocError as error:
        sys.exit(f"activeloc: {error}")

"""`activeloc replay` and `activeloc compare`."""

from pathlib import Path
from typing import Annotated

import typer

from activeloc.cli.animation import Animation
from activeloc.cli.common import allow_local_plugins

Folder = Annotated[Path, typer.Argument(help="The --out of a benchmark.", show_default=False)]


def replay(
    folder: Folder,
    row: Annotated[int, typer.Argument(help="Of episodes.csv, from 0.", show_default=False)],
    out: Annotated[
        Path | None, typer.Option(help="A .gif or .webp to write, in place of the window.")
    ] = None,
    localizer: Annotated[str | None, typer.Option(help="If it was your own.")] = None,
) -> None:
    """Watch one of a benchmark's episodes again."""
    from activeloc.benchmark.replay import prepare_replay

    allow_local_plugins()
    animation = out and Animation(out)
    episode = prepare_replay(folder, row, localizer, "rgb_array")
    pictures = []
    for number, step in enumerate(episode.steps()):
        reasons = [f"{name} {figure:.3g}" for name, figure in step.fix.reasons.items()]
        error = f"error {step.info['position_error']:.2f} m"
        line = f"Step {number}: {error}; {', '.join(reasons) or 'localized'}"
        print(line, flush=True)
        if animation:
            animation.add(episode.env.render())
        else:
            pictures.append((episode.env.render(), f"{line}.  Arrows: step.  Esc: quit."))
    if animation:
        animation.pause()
        return animation.save()
    from activeloc.envs.window import Window

    window, shown = Window(60), 0
    while True:
        window.show(*pictures[shown])
        if (key := window.next_key()) in (None, "escape", "q"):
            return window.close()
        shown = min(max(shown + (key == "right") - (key == "left"), 0), len(pictures) - 1)


def compare(first: Folder, second: Folder) -> None:
    """Give the paired differences between two benchmark runs of one task."""
    from activeloc.benchmark.comparison import comparison_table
    from activeloc.benchmark.results import Results

    print(comparison_table(Results.load(first), Results.load(second)))

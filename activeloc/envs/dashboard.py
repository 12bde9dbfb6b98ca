"""Draws one picture of everything that the agent senses and believes."""

import functools

import matplotlib
import numpy as np
from PIL import Image, ImageDraw, ImageFont, ImageOps

from activeloc.agents.look_ahead import TrueState
from activeloc.audio.signals import spectrogram
from activeloc.core.arrays import Array
from activeloc.envs import top_views
from activeloc.envs.episode import Episode
from activeloc.envs.top_views import BACKGROUND, SIDE, colored
from activeloc.geometry.images import DEPTH
from activeloc.mapping.model import ICP_WIDTH
from activeloc.tracking.prior_map import PriorMap

_VIEW = (240, 180)
_COLUMNS = 3
_GAP, _TITLE, _STATUS = 8, 22, 34
_TEXT = (226, 229, 235)
_RESIDUAL_M = 0.2
_SPECTROGRAM_DB = (-45.0, 25.0)


def draw_dashboard(episode: Episode) -> Array:
    """(H, W, 3) uint8. Its size does not depend on the scene or the options."""
    state, prior = episode.state, episode.tracker.prior_map
    farthest, residual = prior.config.depth_range_m[1], np.full((3, 4), np.nan)
    if estimate := state.fix.estimate:
        image, camera = state.frame.binned(ICP_WIDTH)
        seen, known = image.plane(DEPTH), prior.model.render(estimate.pose, camera)[1]
        residual = np.where((seen > 0) & (known > 0), seen - known, np.nan)
    expected_rgb, expected_depth = prior.model.render(state.true_pose, prior.camera.at_most(320))

    def depth_image(depth: Array) -> Image.Image:
        return colored(np.where(depth > 0, depth / farthest, np.nan), "turbo")

    views = {
        "RGB": _fitted(Image.fromarray(state.frame.rgb)),
        "What the map expects here": _fitted(Image.fromarray(expected_rgb)),
        f"ICP residual, ±{_RESIDUAL_M:g} m": _fitted(
            colored(0.5 + residual / (2 * _RESIDUAL_M), "coolwarm")
        ),
        f"Depth, 0 to {farthest:g} m": _fitted(depth_image(state.frame.require_depth())),
        "The map's depth": _fitted(depth_image(expected_depth)),
        "Echo: left ear above, right below": _echo(state, prior).resize(
            _VIEW, Image.Resampling.NEAREST
        ),
    }
    maps = {
        "Camera map: yellow localizes, purple does not": top_views.camera_map(episode),
        "World map: orange is in view at the estimate": top_views.world_map(episode),
    }
    column, line = _VIEW[0] + _GAP, _VIEW[1] + _TITLE
    size = _GAP + _COLUMNS * column + 2 * (SIDE + _GAP), 2 * line + _STATUS + 2
    canvas = Image.new("RGB", size, BACKGROUND)
    pen = ImageDraw.Draw(canvas)
    panels = [
        (*item, _GAP + index % _COLUMNS * column, index // _COLUMNS * line)
        for index, item in enumerate(views.items())
    ]
    panels += [
        (*item, _GAP + _COLUMNS * column + index * (SIDE + _GAP), 0)
        for index, item in enumerate(maps.items())
    ]
    for title, picture, left, top in panels:
        pen.text((left, top + 4), title, _TEXT, _font(13))
        canvas.paste(picture, (left, top + _TITLE))
    pen.text((_GAP, 2 * line + 8), _status(state), _TEXT, _font(15))
    right = float(size[0])
    for label, color in reversed(top_views.legend(episode)):
        right -= pen.textlength(label, _font(15)) + 2 * _GAP
        pen.text((right, 2 * line + 8), label, color, _font(15))
    return np.array(canvas)


@functools.cache
def _font(size: int) -> ImageFont.FreeTypeFont:
    return ImageFont.truetype(f"{matplotlib.get_data_path()}/fonts/ttf/DejaVuSans.ttf", size)


def _fitted(view: Image.Image) -> Image.Image:
    """In the panel's size, and in its own shape."""
    return ImageOps.pad(view, _VIEW, Image.Resampling.NEAREST, BACKGROUND)


def _status(state: TrueState) -> str:
    if state.fix.pose is None:
        return f"Step {state.steps}     no estimate"
    metres, degrees = state.fix.verdict.camera_uncertainty
    verdict = (
        "LOCALIZED" if state.fix.localized else f"not yet: {', '.join(list(state.fix.reasons)[:3])}"
    )
    return (
        f"Step {state.steps}     true error {state.error[0]:.2f} m, {state.error[1]:.1f}°     "
        f"camera uncertainty {metres:.2f} m, {degrees:.1f}°"
        f"     {verdict}"
    )


def _echo(state: TrueState, prior: PriorMap) -> Image.Image:
    magnitudes = spectrogram(np.asarray(state.frame.echo), prior.config.echo.sample_rate)[:2, ::-1]
    low, high = _SPECTROGRAM_DB
    return colored(
        (20 * np.log10(np.vstack(list(magnitudes)) + 1e-9) - low) / (high - low), "magma"
    )

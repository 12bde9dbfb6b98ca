"""Yang et al.'s tables, on our scenes. Each gives a header and its rows. Extra `learn`."""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from activeloc.audiovisual.datasets import for_each_scene, grid_poses
from activeloc.audiovisual.gates import prefers_image, regressed_poses, relative_errors
from activeloc.audiovisual.networks import Network
from activeloc.audiovisual.objectives import RIGHT_RETRIEVAL_M
from activeloc.audiovisual.retrieval import describe
from activeloc.audiovisual.trials import Setup, Split, pair_trials, place_trials
from activeloc.audiovisual.views import Views
from activeloc.core.arrays import Array
from activeloc.core.parallel import progress
from activeloc.geometry.frame import shared_view
from activeloc.localizers.evaluation import query_errors
from activeloc.localizers.registry import make_localizer
from activeloc.mapping.model import SceneModel
from activeloc.scenes.loading import SceneSource, expand_sources
from activeloc.sim.world import World

Table = list[list[str]]
Results = dict[str, Array]
Networks = Callable[[str], Network]

ENCODERS = {
    "echonet": "EchoNet",
    "echonet-shared": "EchoNet, shared decoder",
    "resnet": "ResNet-18",
    "resnet-phase": "ResNet-18 with phase",
}
REGRESSORS = {
    "image-relative": "Visual regression",
    "av-relative": "Audio-visual regression",
    "attention-relative": "Attention fusion",
}
_GROUPS = "groups"  # Among results: a mask for each of the table's columns.
_ACCURATE_DEG = 20.0
_HIGH_OVERLAP = 0.7
_SNRS_DB = (None, 20, 10, 0)
_ANOTHER_SEED = 987_654_321


def _worlds(scenes: Sequence[str], network: Network, setup: Setup) -> Iterator[World]:
    for scene in progress(expand_sources(list(scenes)), "Scenes"):
        yield setup.world_of(scene, network.echo)


def _pooled[Key](
    ask: Callable[[SceneSource], dict[Key, Array]], scenes: Sequence[str]
) -> dict[Key, Array]:
    parts = for_each_scene(ask, scenes, "Scenes")
    return {key: np.concatenate([each[key] for each in parts]) for key in parts[0]}


def predicted_depth(network: Network, views: Views) -> Array:
    chunks = np.array_split(views.columns["echo"], len(views) // 64 + 1)
    return np.vstack([network(network.features({"echo": each})).cpu().numpy() for each in chunks])


def surround_views(scenes: Sequence[str], network: Network, setup: Setup) -> Views:
    worlds, side = _worlds(scenes, network, setup), network.size.face_side
    return Views.joined(
        [setup.queried(world, grid_poses(world), ("surround",), face_side=side) for world in worlds]
    )


def depth_table(views: Views, networks: Networks, ablations: bool) -> Table:
    """The mean depth is that of each pixel over these very views, which flatters it."""
    truth = views.columns["surround"].astype(np.float32)
    is_valid = truth > 0
    guesses = {"Mean depth": truth.sum(axis=0) / np.maximum(is_valid.sum(axis=0), 1)}
    for name, label in (ENCODERS if ablations else {}).items():
        guesses[label] = predicted_depth(networks(name), views)
    guesses["The pretrained encoder"] = predicted_depth(networks("surround"), views)
    table = [["", "RMS m", "REL", "log10", "δ1", "δ2", "δ3"]]
    for label, guess in guesses.items():
        ours, true = np.broadcast_to(guess, truth.shape)[is_valid], truth[is_valid]
        gaps, ratios = np.abs(ours - true), np.abs(np.log10(ours / true))
        figures = [np.square(gaps).mean() ** 0.5, (gaps / true).mean(), ratios.mean()]
        figures += [(ratios < power * np.log10(1.25)).mean() for power in (1, 2, 3)]
        table.append([label, *(f"{figure:.3f}" for figure in figures)])
    return table


def relative_table(
    scenes: Sequence[str], networks: Networks, baselines: bool, matcher: str, setup: Setup
) -> Table:
    audio, gate = networks("echo-relative"), networks("pose-gate")
    regressors = {label: networks(name) for name, label in REGRESSORS.items() if baselines}

    def ask(scene: SceneSource) -> Results:
        world = setup.world_of(scene, audio.echo)
        views, pairs, truth, experts = pair_trials(world, audio, matcher, setup)
        answers = {label: regressed_poses(each, views, pairs) for label, each in regressors.items()}
        answers |= {"Matching": experts.seen, "Audio": experts.heard, "Gated": experts.gated(gate)}
        is_dark, is_small = np.arange(len(pairs)) >= len(pairs) // 2, truth[:, 2, 2] > 0
        groups = [~is_dark, ~is_dark & is_small, ~is_dark & ~is_small, is_dark]
        errors = {label: relative_errors(poses, truth) for label, poses in answers.items()}
        return errors | {_GROUPS: np.column_stack(groups)}

    errors = _pooled(ask, scenes)
    groups = errors.pop(_GROUPS).T

    def cell(own: Array) -> str:
        shift, turn = np.median(own, axis=0)
        return f"{shift:.1f}°, {turn:.1f}°, {(own.max(axis=1) < _ACCURATE_DEG).mean():.1%}"

    return [
        ["", "Full light", "Turned < 90°", "Turned > 90°", "Dark"],
        *([label, *(cell(own[group]) for group in groups)] for label, own in errors.items()),
    ]


def place_table(
    scenes: Sequence[str], networks: Networks, weights: Path, matcher: str, setup: Setup
) -> Table:
    gem, gate = networks("gem"), networks("place-gate")

    def ask(scene: SceneSource) -> Results:
        split = Split.of_grid(setup.world_of(scene, gate.echo), setup=setup)
        by_descriptor, *by_matcher = place_trials(split, weights, matcher)
        known, asked = (describe(gem, views.columns["image"]) for views in split[:2])
        found = split.mapping.positions[(asked @ known.T).argmax(axis=1)]
        rows = {
            "NetVLAD": np.array([each.image_m for each in by_descriptor]),
            "GeM": np.linalg.norm(found - split.queries.positions, axis=1),
        }
        for kind, trials in zip(
            ("descriptor", "matcher"), (by_descriptor, *by_matcher), strict=False
        ):
            rows[f"Audio, by the {kind}"] = heard = np.array([each.echo_m for each in trials])
            sees = prefers_image(gate, np.array([each.evidence for each in trials]))[0]
            rows[f"Gated, with the {kind}"] = np.where(sees, rows["NetVLAD"], heard)
        is_lit, is_high = ~split.is_dark, _overlaps(split) >= _HIGH_OVERLAP
        groups = [is_lit, is_lit & is_high, is_lit & ~is_high, ~is_lit]
        are_right = {label: each <= RIGHT_RETRIEVAL_M for label, each in rows.items()}
        return are_right | {_GROUPS: np.column_stack(groups)}

    are_right = _pooled(ask, scenes)
    masks = are_right.pop(_GROUPS).T
    return [
        ["R@1", "Full light", "High overlap", "Low overlap", "Dark"],
        *(
            [label, *(f"{own[mask].mean():.3f}" if mask.any() else "–" for mask in masks)]
            for label, own in are_right.items()
        ),
        ["Queries", *map(str, masks.sum(axis=1))],
    ]


def _overlaps(split: Split) -> Array:
    """The largest share of each query's view that one mapping frame nearby shows too."""
    frames, poses, shares = split.mapping.frames(), split.mapping.poses, []
    for query, pose in zip(split.queries.frames(), split.queries.poses, strict=True):
        is_near = np.linalg.norm(poses[:, :3, 3] - pose[:3, 3], axis=1) <= RIGHT_RETRIEVAL_M
        rows = np.flatnonzero(is_near & (poses[:, :3, 2] @ pose[:3, 2] > 0.5))
        seen = (shared_view(query, frames[row], np.linalg.inv(poses[row]) @ pose) for row in rows)
        shares.append(max(seen, default=0.0))
    return np.array(shares)


def absolute_table(
    scenes: Sequence[str],
    networks: Networks,
    localizers: Sequence[str],
    on_walk: bool,
    setup: Setup,
    **options: Any,
) -> Table:
    """Mapped on the grid, or as in the env: on the walk, and with the env's scene model."""
    errors: dict[str, list[Array]] = {name: [] for name in localizers}
    times: dict[str, list[tuple[float, float]]] = {name: [] for name in localizers}
    for world in _worlds(scenes, networks("surround"), setup):
        split = Split.of_walk(world, setup) if on_walk else Split.of_grid(world, setup=setup)
        for name in localizers:
            localizer, began = (
                make_localizer(name, **options),
                time.perf_counter(),
            )
            localizer.fit(split.mapping.frames(), split.mapping.poses, split.model)
            mapping_s = time.perf_counter() - began
            own, query_ms = query_errors(localizer, split.queries.frames(), split.queries.poses)
            errors[name].append(own.reshape(2, -1, 2))
            times[name].append((mapping_s, query_ms))
    table = [["", "Full light", "Dark", "Dark, within 1 m", "Their median", "Mapping", "Query"]]
    for name, parts in errors.items():
        lit, dark = np.concatenate(parts, axis=1)
        is_near, (mapping_s, query_ms) = (
            dark[:, 0] <= RIGHT_RETRIEVAL_M,
            np.mean(times[name], axis=0),
        )
        figures = _median(lit), _median(dark), f"{is_near.mean():.0%}", _median(dark[is_near])
        table.append([name, *figures, f"{mapping_s:.0f} s", f"{query_ms:.1f} ms"])
    return table


def noise_table(
    scenes: Sequence[str],
    networks: Networks,
    localizers: Sequence[str],
    setup: Setup,
    extra: Mapping[str, Setup],
    **options: Any,
) -> Table:
    """Mapped once on the grid, and queried with other noise, other acoustics or `extra` setups."""

    def changed(**queries: Any) -> Setup:
        return setup.replace(queries=setup.queries | queries)

    rows = {
        "As mapped": setup,
        "Another tracer seed": changed(seed=_ANOTHER_SEED),
        **{"No noise" if each is None else f"{each} dB": changed(snr_db=each) for each in _SNRS_DB},
        "Varied acoustics": setup.replace(acoustics=1),
        **extra,
    }
    echo = networks("surround").echo

    def ask(scene: SceneSource) -> dict[tuple[str, str], Array]:
        world, errors = setup.world_of(scene, echo), {}
        split = Split.of_grid(world)
        fitted = {name: make_localizer(name, **options) for name in localizers}
        frames, queries = split.mapping.frames(), split.queries[split.is_dark]
        model = SceneModel.fuse(frames, split.mapping.poses)
        for localizer in fitted.values():
            localizer.fit(frames, split.mapping.poses, model)
        for label, row in rows.items():
            heard = queries.replace(echo=row.heard(world, queries.poses)).frames()
            for name, localizer in fitted.items():
                errors[label, name] = query_errors(localizer, heard, queries.poses)[0]
        return errors

    errors = _pooled(ask, scenes)

    def cell(own: Array) -> str:
        share = np.mean(own[:, 0] <= RIGHT_RETRIEVAL_M)
        margin = 1.96 * np.sqrt(share * (1 - share) / len(own))
        return f"{_median(own)}; {100 * share:.0f} ± {100 * margin:.0f}%"

    return [
        ["Median error; share within 1 m", *localizers],
        *([label, *(cell(errors[label, name]) for name in localizers)] for label in rows),
    ]


def _median(errors: Array) -> str:
    return "{:.2f} m, {:.1f}°".format(*np.median(errors, axis=0)) if len(errors) else "–"

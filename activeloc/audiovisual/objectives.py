"""The samples and the loss of each task."""

import math
from collections.abc import Callable, Iterator

import numpy as np
import torch
from torch.nn import functional

from activeloc.audiovisual.loop import FeaturesOf, Objective, mixed_precision, shuffled
from activeloc.audiovisual.networks import Network
from activeloc.audiovisual.views import Views
from activeloc.core.arrays import Array
from activeloc.core.errors import ConfigError
from activeloc.core.parallel import thread_map
from activeloc.core.tensors import on_device

RIGHT_RETRIEVAL_M = 1.0
PAIRED_M = 1.0  # The farthest apart that two views of a relative pose are.
SHARPNESS = 20.0  # Turns the likeness of descriptors into log odds.
_MARGIN = 0.5
_SCENES_IN_A_BATCH = 4
_ALIKE = 6
_VALIDATED_POSES = 4000
_BLOCK = 2000
_PAIRS_A_VIEW = 16


class NoPairs(ConfigError):
    """The views are too far apart to learn from."""


def surround_objective(network: Network, views: Views) -> Objective:
    depths = on_device(views.columns["surround"])

    def loss(rows: Array, features_of: FeaturesOf) -> torch.Tensor:
        truth = depths[rows]
        errors = (network(features_of(rows)) - truth) * (truth > 0)
        # The logarithm aims at the median depth. A phase of the decoder alone aims at the mean.
        is_tuned = next(network.trunks.parameters()).requires_grad
        return (errors.abs().log1p() if is_tuned else errors.square()).mean()

    return Objective(views, len(views), shuffled(np.arange(len(views))), loss)


def descriptor_objective(
    network: Network, views: Views, metres: float, degrees: float
) -> Objective:
    """Views within the limits match. Those of the same scene that would be wrong do not.

    The paper has triplets, here with a softly chosen hardest negative. The others have a softmax.
    """
    positions = on_device(views.poses[:, :3, 3])

    def loss(batch: Array, features_of: FeaturesOf) -> torch.Tensor:
        rows = batch.reshape(len(batch), -1)
        descriptors = network(features_of(rows.ravel())).unflatten(0, rows.shape)
        with torch.autocast(positions.device.type, enabled=False):
            likeness, index = descriptors @ descriptors.mT, torch.arange(rows.shape[1])
            is_near = torch.cdist(positions[rows], positions[rows]) < RIGHT_RETRIEVAL_M
        if network.size.is_paper:
            likeness = -(2 - 2 * likeness).clamp(min=1e-6).sqrt()
        hardest = (SHARPNESS * likeness.masked_fill(is_near, -2)).logsumexp(dim=2)
        lead = SHARPNESS * likeness[:, index, index ^ 1] - hardest
        if network.size.is_paper:
            return (_MARGIN - lead / SHARPNESS).relu().mean()
        return functional.softplus(-lead).mean()

    return Objective(views, len(views), _by_scene(_pairs(views, metres, degrees)), loss, True)


def matcher_objective(network: Network, heard: Views, predicted: Views) -> Objective:
    """Each heard echo must pick, among those predicted in its scene, the one in the same row.

    A map has tens of thousands of poses, and only the few that sound alike are ever mistaken.
    A random batch seldom holds one, so a batch is made of groups that the network finds alike.
    """
    views = Views.joined([heard, predicted])
    scenes = [np.flatnonzero(heard.scenes == scene) for scene in np.unique(heard.scenes)]

    def pairs(rows: Array) -> Array:
        return np.stack([rows, len(heard) + rows], axis=-1)

    def draw(batch: int, rng: np.random.Generator) -> Iterator[Array]:
        if not network.training:  # Validation is against all of a scene, and so never changes.
            yield from (pairs(rows[None, :_VALIDATED_POSES]) for rows in scenes)
            return
        alike = [rows[_most_alike(network, predicted[rows])] for rows in scenes]
        for groups in _by_scene(alike, alike[0].shape[1])(batch, rng):
            yield pairs(groups.reshape(len(groups), -1))

    def loss(batch: Array, features_of: FeaturesOf) -> torch.Tensor:
        queries, keys = network(features_of(batch.ravel()))
        queries, keys = (each.unflatten(0, batch.shape[:2]) for each in (queries[::2], keys[1::2]))
        with torch.autocast(keys.device.type, enabled=False):
            return -(queries @ keys.mT).log_softmax(dim=2).diagonal(dim1=1, dim2=2).mean()

    return Objective(views, len(views), draw, loss, True)


def _most_alike(matcher: Network, views: Views) -> Array:
    """(n, `_ALIKE`) rows: each view, and those whose keys are nearest to its own."""
    with torch.no_grad(), mixed_precision():
        keys = matcher.eval()(matcher.features(views.columns))[1]
    matcher.train()
    count = min(_ALIKE, len(keys))
    return np.vstack([(own @ keys.T).topk(count).indices.cpu() for own in keys.split(_BLOCK)])


def _by_scene(
    groups: list[Array], pairs_each: int = 1
) -> Callable[[int, np.random.Generator], Iterator[Array]]:
    """Batches of (scenes, groups, n) rows. Only negatives from a view's own scene matter."""

    def draw(batch: int, rng: np.random.Generator) -> Iterator[Array]:
        while True:
            chosen = [groups[each] for each in rng.permutation(len(groups))[:_SCENES_IN_A_BATCH]]
            count = min(max(batch // (2 * pairs_each * len(chosen)), 1), *map(len, chosen))
            yield np.array([rng.choice(own, count, replace=False) for own in chosen])

    return draw


def relative_objective(network: Network, views: Views) -> Objective:
    """Half of the pairs are as alike as a retrieval's. The others have any headings."""
    limits = (PAIRED_M, 180.0), (0.8 * PAIRED_M, 30.0)
    kinds = [np.vstack(_pairs(views, *each)) for each in limits]

    def draw(batch: int, rng: np.random.Generator) -> Iterator[Array]:
        while True:
            yield np.vstack([rng.choice(pairs, min(batch, len(views)) // 2) for pairs in kinds])

    def loss(pairs: Array, features_of: FeaturesOf) -> torch.Tensor:
        both = features_of(pairs.ravel())
        sides = ({sense: each[side::2] for sense, each in both.items()} for side in (0, 1))
        return _pose_loss(network, network(*sides), relative_poses(views, pairs))

    return Objective(views, len(views), draw, loss)


def absolute_objective(network: Network, views: Views) -> Objective:
    def loss(rows: Array, features_of: FeaturesOf) -> torch.Tensor:
        return _pose_loss(network, network(features_of(rows)), views.poses[rows])

    return Objective(views, len(views), shuffled(np.arange(len(views))), loss)


def gate_objective(network: Network, evidence: Array, merits: Array) -> Objective:
    """Cross-entropy, in the paper on the best choice.

    The others weigh each choice by its lead over the worst. The likeliest is then the one of most
    expected merit, and not the one that wins most often by a hair.
    """
    weights = merits - merits.min(axis=1, keepdims=True)
    if network.size.is_paper:
        is_best = merits == merits.max(axis=1, keepdims=True)
        weights = is_best / is_best.sum(axis=1, keepdims=True)
    inputs, targets = on_device(evidence), on_device(weights)

    def loss(rows: Array, _: FeaturesOf) -> torch.Tensor:
        return functional.cross_entropy(network(inputs[rows]), targets[rows])

    return Objective(None, len(inputs), shuffled(np.arange(len(inputs))), loss)


def relative_poses(views: Views, pairs: Array) -> Array:
    """Each pair's second camera in the frame of its first."""
    return np.linalg.inv(views.poses[pairs[:, 0]]) @ views.poses[pairs[:, 1]]


def _pairs(views: Views, metres: float, degrees: float) -> list[Array]:
    """A sample of those in each scene that has any."""

    def sample(scene: int) -> Array:
        rng = np.random.default_rng(0)
        rows = rng.permutation(np.flatnonzero(views.scenes == scene))
        blocks = np.array_split(rows, math.ceil(len(rows) * metres / _BLOCK))  # All would be many.
        found = [own[Views(views.poses[own], 0 * own).pairs(metres, degrees)] for own in blocks]
        pairs = np.vstack(found)
        return pairs[rng.permutation(len(pairs))[: _PAIRS_A_VIEW * len(rows)]]

    found = list(filter(len, thread_map(sample, np.unique(views.scenes).tolist(), "Pairing")))
    if not found:
        raise NoPairs(f"No two training views are within {metres} m and {degrees}°. Take more.")
    return found


def _pose_loss(network: Network, predicted: torch.Tensor, truth: Array) -> torch.Tensor:
    gaps = (predicted - on_device(truth))[:, :3]
    turns = gaps[..., :3].flatten(1).norm(dim=1) / 2**0.5  # About radians.
    return (gaps[..., 3].norm(dim=1) + network.size.rotation_weight * turns).mean()

"""The gates that choose between the echo and the image, and the experts of relative pose."""

from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from activeloc.audiovisual.networks import Network
from activeloc.audiovisual.views import Views
from activeloc.core.arrays import Array
from activeloc.core.parallel import thread_map
from activeloc.core.plugins import create_plugin
from activeloc.core.tensors import on_device
from activeloc.localizers.matching import Matcher, two_view_pose

_MATCHERS = {"sift": "activeloc.localizers.matching:RootSift"}
_LARGEST_MOVE_M = 5.0
_SURE = 0.7  # In homes that a gate has not learned in, its narrower wins for the image are losses.


def make_matcher(name: str) -> Matcher:
    return create_plugin("matcher", name, _MATCHERS, {})


def pose_numbers(poses: Array) -> Array:
    """(n, 6): rotation vectors and translations."""
    shifts = poses[:, :3, 3].clip(-_LARGEST_MOVE_M, _LARGEST_MOVE_M)
    return np.hstack([Rotation.from_matrix(poses[:, :3, :3]).as_rotvec(), shifts])


def prefers_image(gate: Network, evidence: Array) -> tuple[Array, Array]:
    """The place gate's choice for each row, and the chance that it gives the image."""
    chances = gate(on_device(evidence)).softmax(dim=1)[:, 1].cpu().numpy()
    return chances > (_SURE if gate.size.cross_checks else 0.5), chances


def regressed_poses(network: Network, views: Views, pairs: Array) -> Array:
    """Each pair's second camera in the frame of its first."""
    features = network.features(views.columns)
    sides = ({sense: each[rows] for sense, each in features.items()} for rows in pairs.T)
    return network(*sides).cpu().numpy().astype(float)


def relative_errors(poses: Array, truth: Array) -> Array:
    """(n, 2) degrees: of the translation's direction, and of the rotation."""
    shifts, true_shifts = poses[:, :3, 3], truth[:, :3, 3]
    lengths = np.linalg.norm(shifts, axis=1) * np.linalg.norm(true_shifts, axis=1)
    cosines = (shifts * true_shifts).sum(axis=1) / np.maximum(lengths, 1e-12)
    turns = Rotation.from_matrix(poses[:, :3, :3].mT @ truth[:, :3, :3]).magnitude()
    return np.degrees(np.column_stack([np.arccos(cosines.clip(-1, 1)), turns]))


class ExpertPoses(NamedTuple):
    """Both experts' relative poses. Where matching fails, it says that nothing moved."""

    heard: Array
    seen: Array
    evidence: Array  # For the gate.

    @classmethod
    def gather(cls, audio: Network, matcher: Matcher, views: Views, pairs: Array) -> ExpertPoses:
        keypoints = thread_map(matcher.detect, list(views.columns["image"]), "Detecting")
        solutions = thread_map(
            lambda pair: two_view_pose(matcher, *(keypoints[row] for row in pair), views.camera),  # type: ignore[call-arg]
            pairs.tolist(),
            "Matching",
        )
        heard = regressed_poses(audio, views, pairs)
        seen = np.array([np.eye(4) if each.pose is None else each.pose for each in solutions])
        support = np.log1p([each[1:] for each in solutions])
        dissents = np.radians(relative_errors(heard, seen)[:, ::-1])
        light = np.log1p(views.columns["image"][:, ::4, ::4].mean(axis=(1, 2, 3)))[pairs[:, 0]]
        evidence = [pose_numbers(heard), pose_numbers(seen), support, dissents, light]
        return cls(heard, seen, np.column_stack(evidence))

    def combinations(self) -> Array:
        """(4, n, 4, 4): whose rotation, and whose translation."""
        poses = np.array([self.heard, self.heard, self.seen, self.seen])
        poses[1, :, :3, 3], poses[2, :, :3, 3] = self.seen[:, :3, 3], self.heard[:, :3, 3]
        return poses

    @property
    def has_matched(self) -> Array:
        return np.linalg.norm(self.seen[:, :3, 3], axis=1) > 0

    def gated(self, gate: Network) -> Array:
        """Where matching fails there is nothing to choose."""
        choices = gate(on_device(self.evidence)).argmax(dim=1).cpu().numpy() * self.has_matched
        return self.combinations()[choices, np.arange(len(self.heard))]

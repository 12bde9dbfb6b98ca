"""ANL's perceptual model: a CNN under which a frame is near the scene model's view of its pose.

`python -m scripts.train_view_embedding` trains it.
"""

import functools

import numpy as np

from activeloc.core.arrays import Array
from activeloc.core.extras import import_torch
from activeloc.core.paths import ASSETS
from activeloc.core.storage import read_stored
from activeloc.core.tensors import seeded, set_weights
from activeloc.geometry.frame import Frame
from activeloc.geometry.images import DEPTH
from activeloc.tracking.briefing import Briefing

import_torch()

import torch  # noqa: E402
from torch import nn  # noqa: E402

FOLDER = ASSETS / "view-embedding"
FORMAT = ("activeloc-view-embedding", 1)
SHARPNESS = 25.0  # The log likelihood of a pose is this times the cosine of two embeddings.

_WIDTH, _HEIGHT = 32, 24
_BATCH = 512


def thumbnail(frame: Frame) -> Array:
    """(rows, columns, 5): colour, log depth, and whether there is a depth. Zero without one."""
    image, _ = frame.binned(_WIDTH)
    rows, columns = (
        ((np.arange(count) + 0.5) * size / count).astype(int)
        for count, size in ((_HEIGHT, image.height), (_WIDTH, image.width))
    )
    values = image.values[:, rows[:, None] * image.width + columns]
    is_seen = values[DEPTH] > 0
    planes = *(values[:DEPTH] / 64 - 2), 2 * np.log(values[DEPTH] / 2 + ~is_seen), is_seen
    return np.stack(planes, axis=-1, dtype=np.float16) * is_seen[..., None]


def model_thumbnails(briefing: Briefing, places: Array) -> Array:
    """Of the scene model, from (n, 3) x, y and yaw."""
    config, camera = briefing.config, briefing.camera.at_most(_WIDTH)
    poses = (briefing.ranges.pose_at(place, config.camera_pitch) for place in places)
    views = (briefing.model.render(pose, camera, config.depth_range_m[1]) for pose in poses)
    return np.array([thumbnail(Frame(camera, *view)) for view in views])


class ViewEmbedding(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            *(nn.Conv2d(5, 32, 4, 2, 1), nn.ReLU(), nn.Conv2d(32, 48, 3, 2, 1), nn.ReLU()),
            *(nn.Conv2d(48, 64, 3, 2, 1), nn.ReLU(), nn.Flatten()),
            *(nn.Linear(_WIDTH * _HEIGHT, 256), nn.ReLU(), nn.Linear(256, 128)),
        )

    def forward(self, thumbnails: Array) -> torch.Tensor:
        images = torch.from_numpy(thumbnails).float().permute(0, 3, 1, 2)
        return nn.functional.normalize(self.layers(images))


def embed(thumbnails: Array) -> Array:
    """Unit vectors, by the shipped network."""
    batches = np.split(thumbnails, range(_BATCH, len(thumbnails), _BATCH))
    with torch.inference_mode():
        return np.concatenate([_shipped()(batch).numpy() for batch in batches])


@functools.cache
def _shipped() -> ViewEmbedding:
    with seeded():
        network = ViewEmbedding()
    set_weights(network, read_stored(FOLDER, FORMAT)[1])
    return network

"""`dsac`: scene coordinate regression, after Brachmann and Rother (TPAMI 2021)."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

import cv2
import numpy as np
from pydantic import Field, NonNegativeInt, PositiveInt

from activeloc.core.arrays import Array, Shared
from activeloc.core.cache import digest, file_digest
from activeloc.core.config import Options
from activeloc.core.errors import ConfigError, PluginError, StorageError
from activeloc.core.extras import import_torch
from activeloc.core.heap import trim_heap
from activeloc.core.parallel import progress
from activeloc.geometry.camera import Camera
from activeloc.geometry.frame import Frame
from activeloc.localizers.centred import Centred, checked_pixels
from activeloc.localizers.pnp import solve_pnp
from activeloc.localizers.protocol import Estimate
from activeloc.localizers.ransac import pose_from_points
from activeloc.mapping.model import SceneModel

import_torch()

import torch  # noqa: E402

from activeloc.core.tensors import (  # noqa: E402
    best_device,
    has_fast_bfloat16,
    on_device,
    seeded,
    set_weights,
    weights_of,
)
from activeloc.localizers import dsac_training as training  # noqa: E402
from activeloc.localizers.resnet import PRETRAINED, normalized, pretrained_resnet18  # noqa: E402

_FORMAT = ("activeloc-dsac", 2)
_STRIDE = 8
_PNP_TOLERANCE_RAD, _PNP_TRIES = 0.02, 256  # DSAC*'s 10 pixels at a focal length of 525.
_PNP_ROUNDS = 20
_CHANNELS = 128 + 256 + 3
_MOST_CELLS = 600  # Of one training view.


class DsacConfig(Options):
    encoder: str = PRETRAINED  # On Hugging Face, or a safetensors file.
    image_width: Annotated[int, Field(ge=32, le=2048)] = 320  # Wider frames are shrunk to this.
    head_width: Annotated[int, Field(ge=8, le=4096)] = 256
    views: PositiveInt = 1500  # Mapping frames, each turned, zoomed and dimmed at random.
    steps: PositiveInt = 12_000
    end_to_end_steps: NonNegativeInt = 600
    seed: NonNegativeInt = 0


class _Fitted(Shared):
    def __init__(self, head: training.Head) -> None:
        self.head = head


class Dsac(Centred):
    """A fixed pretrained encoder, and a small head for each scene. Poses come from RGB-D."""

    sensors: tuple[str, ...] = ("rgb", "depth")

    def __init__(self, **options: Any) -> None:
        self.config = DsacConfig(**options)
        self._fitted: _Fitted | None = None

    @property
    def cache_key(self) -> str:
        encoder = Path(self.config.encoder)
        return digest(self.config, encoder.is_file() and file_digest(encoder))

    def _fit(self, frames: Sequence[Frame], poses: Array, model: SceneModel | None) -> None:
        config = self.config
        rng, views = np.random.default_rng(config.seed), []
        chosen, counts = np.unique(
            np.linspace(0, len(frames) - 0.5, config.views).astype(int), return_counts=True
        )
        for index, count in progress(list(zip(chosen.tolist(), counts, strict=True)), "Encoding"):
            frame = frames[index]
            views += [self._training_view(frame, poses[index], rng) for _ in range(count)]
            trim_heap()  # The encoder's freed buffers lie between the views, and add up to 2 GB.
        if not any(len(view.features) for view in views):
            raise ConfigError("The mapping frames show no surface within the depth range.")
        with seeded(config.seed):
            head = training.Head(_CHANNELS, config.head_width).to(best_device())
        random = torch.Generator().manual_seed(config.seed)
        training.fit_coordinates(head, views, config.steps, random)
        training.fit_poses(head, views, config.end_to_end_steps, random)
        self._fitted = _Fitted(head.requires_grad_(False))

    def _localize(self, frame: Frame, rng: np.random.Generator) -> Estimate | None:
        predicted, camera = self._predict(frame)
        rays = _cell_rays(camera).reshape(-1, 3)
        if "depth" not in self.sensors:
            pose, matches, inliers = solve_pnp(
                rays[:, :2], predicted.reshape(-1, 3), _PNP_TOLERANCE_RAD, _PNP_TRIES, _PNP_ROUNDS
            )
            return None if pose is None else Estimate(pose, inliers / matches)
        return pose_from_points(
            rays * frame.depth_towards(rays)[:, None], predicted.reshape(-1, 3), rng
        )

    def scene_coordinates(self, frame: Frame, pixels: Array) -> Array:
        predicted, camera = self._predict(frame)
        cells = (
            (checked_pixels(frame, pixels) + 0.5) * camera.width / frame.camera.width - 0.5
        ) / _STRIDE
        columns, rows = cells.astype(np.float32).T[:, :, None]
        if not len(cells):
            return np.zeros((0, 1, 3))
        return self._in_world(
            cv2.remap(predicted, columns, rows, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
        )

    def save(self, folder: str | Path) -> None:
        self._write(folder, _FORMAT, self.config.model_dump(), weights_of(self._head))

    def load(self, folder: str | Path) -> None:
        options, weights = self._read(folder, _FORMAT)
        config = DsacConfig(**options)
        with seeded():
            head = training.Head(_CHANNELS, config.head_width)
        try:
            set_weights(head, weights)
        except RuntimeError as error:
            raise StorageError(f"The weights in {folder} do not fit their description.") from error
        self.config, self._fitted = (
            config,
            _Fitted(head.eval().requires_grad_(False).to(best_device())),
        )

    @property
    def _head(self) -> training.Head:
        if self._fitted is None:
            raise PluginError("The localizer has no map yet. Call fit or load first.")
        return self._fitted.head

    def _shrunk(self, frame: Frame) -> tuple[Array, Camera]:
        camera = frame.camera.at_most(self.config.image_width)
        return cv2.resize(
            frame.rgb, (camera.width, camera.height), interpolation=cv2.INTER_AREA
        ), camera

    def _encode(self, rgb: Array) -> torch.Tensor:
        """(rows, columns, _CHANNELS): two of the encoder's maps, and the cell's own colour."""
        image = normalized(on_device(rgb)[None])
        _, fine, coarse = pretrained_resnet18(self.config.encoder, 3)(image)
        doubled = [2 * side - 1 for side in coarse.shape[2:]]
        coarse = torch.nn.functional.interpolate(
            coarse, doubled, mode="bilinear", align_corners=True
        )
        coarse = torch.nn.functional.pad(
            coarse, (0, fine.shape[3] - doubled[1], 0, fine.shape[2] - doubled[0]), "replicate"
        )
        color = torch.nn.functional.avg_pool2d(image, 5, _STRIDE, 2, count_include_pad=False)
        return torch.cat([fine, coarse, color], dim=1)[0].permute(1, 2, 0)

    def _predict(self, frame: Frame) -> tuple[Array, Camera]:
        rgb, camera = self._shrunk(frame)
        features = self._encode(rgb)
        return self._head(features.flatten(0, 1)).reshape(
            *features.shape[:2], 3
        ).cpu().numpy(), camera

    def _training_view(self, frame: Frame, pose: Array, rng: np.random.Generator) -> training.Cells:
        """What the camera would have seen from the same place, turned and zoomed a little."""
        rgb, camera = self._shrunk(frame)
        turn = cv2.Rodrigues(rng.uniform(-1, 1, 3) * (0.08, 0.12, 0.15))[0]
        lens = np.array([[camera.fx, 0, camera.cx], [0, camera.fy, camera.cy], [0, 0, 1]])
        zoom = np.exp(rng.uniform(-0.3, 0.3))
        old_from_new = turn @ np.diag([zoom, zoom, 1])
        warp, flags = (
            lens @ old_from_new @ np.linalg.inv(lens),
            cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
        )
        warped = cv2.warpPerspective(
            rgb, warp, rgb.shape[1::-1], flags=flags, borderMode=cv2.BORDER_REPLICATE
        )
        features = self._encode(warped * np.float32(rng.uniform(0.9, 1.1))).flatten(0, 1)
        rays = _cell_rays(camera).reshape(-1, 3) @ old_from_new.T
        rays /= rays[:, 2:]
        depth = frame.depth_towards(rays)
        kept = rng.permutation(np.flatnonzero(depth > 0))[:_MOST_CELLS]
        in_camera, own_pose = on_device((rays * depth[:, None])[kept]), on_device(pose)
        return training.Cells(
            features[kept].to(
                torch.bfloat16 if has_fast_bfloat16(best_device()) else torch.float16
            ),
            in_camera,
            own_pose,
        )


class RgbDsac(Dsac):
    """Maps with depth, and localizes from colour alone, by PnP."""

    sensors = ("rgb",)


def _cell_rays(camera: Camera) -> Array:
    return camera.unproject(np.ones((camera.height, camera.width), np.float32))[
        ::_STRIDE, ::_STRIDE
    ]

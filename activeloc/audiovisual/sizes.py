"""The sizes: the shipped one, the paper's, and a small one of the paper's kind."""

import dataclasses
from collections.abc import Mapping
from typing import Literal, NamedTuple

SizeName = Literal["standard", "small", "paper"]


class Phase(NamedTuple):
    """A stretch of training."""

    epochs: float
    learning_rate: float
    batch: int
    tuned: tuple[str, ...] = ()  # The senses whose trunk learns too; the others' are frozen.
    is_steady: bool = False  # By Muon at a constant rate, until validation has levelled off.


@dataclasses.dataclass(frozen=True)
class Size:
    name: SizeName
    fft_size: int
    width: int  # Of the echo's ResNet.
    reduced: int  # Channels before flattening.
    embedding: int
    face_features: int
    face_side: int
    hidden: int
    pose_gate: int
    fusion_layers: int
    image_size: tuple[int, int]
    image_stages: int
    image_cells: tuple[int, int]  # Rows and columns that a regressor pools the image's map to.
    clusters: int
    rotation_weight: float
    phases: Mapping[str, tuple[Phase, ...]]
    reads_envelopes: bool = False  # In place of the spectrogram.
    cross_checks: bool = False  # Whether gates see the light, and judge the echo's matcher too.

    @property
    def is_paper(self) -> bool:
        return self.name == "paper"

    def schedule(self, task: str, epoch_share: float) -> list[Phase]:
        return [phase._replace(epochs=phase.epochs * epoch_share) for phase in self.phases[task]]


_ECHO, _IMAGE = ("echo",), ("image",)


def _until_level(batch: int) -> tuple[Phase, Phase]:
    """At a high rate and then at a low one. The epochs are only limits."""
    return Phase(40, 1e-2, batch, _ECHO, True), Phase(20, 2e-3, batch, _ECHO, True)


SIZES = {
    "paper": Size(
        "paper",
        fft_size=512,
        width=64,
        reduced=32,
        embedding=512,
        face_features=512,
        face_side=128,
        hidden=2048,
        pose_gate=512,
        fusion_layers=3,
        image_size=(256, 256),
        image_stages=4,
        image_cells=(1, 1),
        clusters=64,
        rotation_weight=50.0,
        phases={
            "surround": (Phase(300, 1e-4, 64, _ECHO),),
            "ablation": (Phase(300, 1e-4, 64, _ECHO),),
            "echo-descriptor": (Phase(100, 1e-4, 64), Phase(5, 1e-5, 64, _ECHO)),
            "image-descriptor": (Phase(100, 1e-4, 64),),
            "echo-relative": (Phase(300, 1e-4, 75),),
            "relative": (Phase(300, 1e-4, 75, _IMAGE),),
            "absolute": (Phase(300, 2e-5, 75, _IMAGE),),
            "echo-matcher": (Phase(16, 6e-3, 768, _ECHO),),
            "pose-gate": (Phase(100, 1e-4, 75),),
            "place-gate": (Phase(100, 1e-4, 75),),
        },
    ),
    "small": Size(
        "small",
        fft_size=64,
        width=40,
        reduced=64,
        embedding=256,
        face_features=64,
        face_side=16,
        hidden=512,
        pose_gate=64,
        fusion_layers=1,
        image_size=(128, 96),
        image_stages=3,
        image_cells=(2, 3),
        clusters=16,
        rotation_weight=1.0,
        phases={
            "surround": (Phase(4, 3e-3, 128, _ECHO), Phase(1, 1e-3, 128)),
            "ablation": (Phase(0.6, 3e-3, 128, _ECHO),),
            "echo-descriptor": (Phase(1, 3e-3, 128), Phase(5, 1.5e-3, 128, _ECHO)),
            "image-descriptor": (Phase(4, 1e-3, 64),),
            "echo-relative": (Phase(25, 2e-3, 256),),
            "relative": (Phase(20, 1e-3, 128),),
            "absolute": (Phase(50, 2e-3, 128),),
            "echo-matcher": (Phase(16, 6e-3, 768, _ECHO),),
            "pose-gate": (Phase(60, 3e-3, 128),),
            "place-gate": (Phase(10, 3e-3, 128),),
        },
    ),
}
SIZES["standard"] = dataclasses.replace(
    SIZES["small"],
    name="standard",
    reads_envelopes=True,
    cross_checks=True,
    phases={
        **SIZES["small"].phases,
        "surround": (*_until_level(512), Phase(0.5, 2e-3, 256)),
        "ablation": (Phase(2, 3e-3, 128, _ECHO),),
        "echo-matcher": _until_level(768),
        "echo-descriptor": _until_level(512),
        "echo-relative": _until_level(512),
        "pose-gate": (Phase(30, 3e-3, 128),),
        "place-gate": (Phase(40, 3e-3, 128),),
    },
)

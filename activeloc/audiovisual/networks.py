"""The networks. Each has a trunk for each of its senses, and works on the trunks' features."""

import itertools
import math
from collections.abc import Mapping
from typing import Any, Literal

import torch
from torch import nn
from torch.nn import functional

from activeloc.audio.config import EchoConfig
from activeloc.audiovisual.sizes import Size
from activeloc.audiovisual.trunks import EchoEncoder, EnvelopeEncoder, ImageBackbone, block, mlp

Features = Mapping[str, torch.Tensor]

FACES = 6
FARTHEST_M = 10.0  # The surround depth that the decoder's 1 stands for.
_DESCRIPTOR = 128
_KEY_A_STEP = 6
_HEADS = 8


class Network(nn.Module):
    def __init__(
        self,
        size: Size,
        echo: EchoConfig,
        senses: tuple[str, ...],
        reads_envelopes: bool | None = None,
        **encoder: bool,
    ) -> None:
        super().__init__()
        self.size, self.echo = size, echo
        self.reads_envelopes = size.reads_envelopes if reads_envelopes is None else reads_envelopes
        ears = EnvelopeEncoder if self.reads_envelopes else EchoEncoder
        self.trunks = nn.ModuleDict(
            {
                sense: ears(size, echo, **encoder) if sense == "echo" else ImageBackbone(size)
                for sense in senses
            }
        )

    def __deepcopy__(self, memo: dict[int, Any]) -> Network:
        return self  # Once trained it never changes, and every env of a process shares it.

    def adopt_encoder(self, pretrained: Network) -> None:
        if "echo" in self.trunks:
            weights = pretrained.trunks["echo"].state_dict()
            self.trunks["echo"].load_state_dict(weights, strict=False)  # A matcher has no `embed`.

    def features(self, readings: Mapping[str, Any]) -> Features:
        return {name: trunk.encode(trunk.readings(readings)) for name, trunk in self.trunks.items()}


class SurroundDepth(Network):
    """Pretraining: from an echo to the depth, in metres, of the six faces of a cube map."""

    def __init__(
        self, size: Size, echo: EchoConfig, shares_decoder: bool = True, **encoder: bool
    ) -> None:
        super().__init__(size, echo, ("echo",), **encoder)
        self.faces = block(nn.Linear(size.embedding, FACES * size.face_features))
        self.decoders = nn.ModuleList(_decoder(size) for _ in range(1 if shares_decoder else FACES))

    def forward(self, features: Features) -> torch.Tensor:
        codes = self.faces(features["echo"]).unflatten(1, (len(self.decoders), -1))
        side = self.size.face_side
        depths = [
            decoder(code.reshape(-1, self.size.face_features, 1, 1)).reshape(
                len(code), -1, side, side
            )
            for decoder, code in zip(self.decoders, codes.unbind(1), strict=True)
        ]
        return FARTHEST_M * torch.cat(depths, dim=1).float().sigmoid()


def _decoder(size: Size) -> nn.Sequential:
    halvings = range(round(math.log2(size.face_side)) - 1)
    widths = [size.face_features, *(size.face_features >> times for times in halvings)]
    layers = [block(nn.Conv2d(*pair, 3, padding=1)) for pair in itertools.pairwise(widths)]
    last = nn.Conv2d(widths[-1], 1, 3, padding=1)
    nn.init.constant_(last.bias, -1.5)  # About 2 m.
    return nn.Sequential(
        *(nn.Sequential(nn.Upsample(scale_factor=2), layer) for layer in (*layers, last))
    )


class EchoDescriptor(Network):
    def __init__(self, size: Size, echo: EchoConfig) -> None:
        super().__init__(size, echo, ("echo",))
        self.head = block(nn.Linear(size.embedding, _DESCRIPTOR))

    def forward(self, features: Features) -> torch.Tensor:
        return functional.normalize(self.head(features["echo"]).float())


class EchoMatcher(Network):
    """A heard echo's query, times the key of one predicted at a pose, is that pose's log odds.

    Both have a few numbers for each delay, so the product is a learned correlation of envelopes.
    That carries over to other scenes from far fewer examples than a dense embedding does.
    """

    def __init__(self, size: Size, echo: EchoConfig) -> None:
        super().__init__(size, echo, ("echo",), reads_envelopes=True, keeps_time=True)
        steps, width = EnvelopeEncoder.steps, EnvelopeEncoder.width
        self.norm = nn.BatchNorm1d(steps * width)
        self.shared = nn.Parameter(torch.randn(width, _KEY_A_STEP) / (3 * width) ** 0.5)
        self.own = nn.Parameter(torch.zeros(2, steps, width, _KEY_A_STEP))  # By side and delay.

    def forward(self, features: Features) -> tuple[torch.Tensor, torch.Tensor]:
        """Each echo as a query, whose length is how sure it is, and as a key."""
        steps = self.norm(features["echo"]).unflatten(1, (self.own.shape[1], -1))
        both = torch.einsum("ntc,stck->sntk", steps, self.shared + self.own).flatten(2).float()
        return 2 * both[0], functional.normalize(both[1])


class NetVlad(Network):
    """Arandjelović et al., CVPR 2016."""

    def __init__(self, size: Size, echo: EchoConfig) -> None:
        super().__init__(size, echo, ("image",))
        channels = self.trunks["image"].channels
        self.assign = nn.Linear(channels, size.clusters)
        self.centres = nn.Parameter(torch.rand(size.clusters, channels) / channels**0.5)

    def start_from(self, centres: torch.Tensor, sharpness: float = 30.0) -> None:
        """Makes the soft assignment that of k-means."""
        with torch.no_grad():
            self.centres.copy_(centres)
            self.assign.weight.copy_(2 * sharpness * centres)
            self.assign.bias.copy_(-sharpness * centres.square().sum(dim=1))

    @staticmethod
    def cells(features: Features) -> torch.Tensor:
        return functional.normalize(features["image"]).flatten(2).mT

    def forward(self, features: Features) -> torch.Tensor:
        with torch.autocast(self.centres.device.type, enabled=False):  # Residuals are small.
            cells = self.cells(features).float()
            shares = self.assign(cells).softmax(dim=2)
            residuals = shares.mT @ cells - shares.sum(dim=1)[..., None] * self.centres
            return functional.normalize(functional.normalize(residuals, dim=2).flatten(1))


class Gem(Network):
    """Generalized-mean pooling and a learned whitening, after Radenović et al., TPAMI 2019."""

    def __init__(self, size: Size, echo: EchoConfig) -> None:
        super().__init__(size, echo, ("image",))
        channels = self.trunks["image"].channels
        self.power = nn.Parameter(torch.tensor(3.0))
        self.whiten = nn.Sequential(nn.BatchNorm1d(channels), nn.Linear(channels, channels))

    def forward(self, features: Features) -> torch.Tensor:
        powers = features["image"].float().clamp(min=1e-6) ** self.power
        pooled = functional.normalize(powers.mean(dim=(2, 3)) ** (1 / self.power))
        return functional.normalize(self.whiten(pooled).float())


class PoseRegressor(Network):
    """The pose of one view in the world, or of a second view in the frame of a first."""

    def __init__(
        self,
        size: Size,
        echo: EchoConfig,
        senses: tuple[str, ...],
        views: int,
        attends: bool = False,
        rotation: Literal["6d", "quaternion"] = "6d",
    ) -> None:
        super().__init__(size, echo, senses)
        tokens, width = views * len(senses), size.embedding
        self.tokens = nn.ModuleDict({"echo": nn.Identity()} if "echo" in senses else {})
        if "image" in senses:
            cells = math.prod(size.image_cells) * self.trunks["image"].channels
            pool = nn.AdaptiveAvgPool2d(size.image_cells)
            self.tokens["image"] = nn.Sequential(pool, nn.Flatten(), block(nn.Linear(cells, width)))
        self.positions = nn.Parameter(0.02 * torch.randn(tokens, width))
        self.fusion = nn.Sequential(
            *(
                nn.TransformerEncoderLayer(width, _HEADS, 2 * width, 0.0, batch_first=True)
                for _ in range(size.fusion_layers * attends)
            )
        )
        self.head = mlp(tokens * width, size.hidden, 3 + (6 if rotation == "6d" else 4))
        self.register_buffer("centre", torch.zeros(3))

    def forward(self, *views: Features) -> torch.Tensor:
        """(n, 4, 4)"""
        tokens = [token(view[sense]) for view in views for sense, token in self.tokens.items()]
        hidden = self.head[:-1](self.fusion(torch.stack(tokens, dim=1) + self.positions).flatten(1))
        with torch.autocast(hidden.device.type, enabled=False):  # bfloat16 holds no centimetres.
            shift, turn = self.head[-1](hidden.float()).tensor_split([3], dim=1)
            top = torch.cat([_rotations(turn), (shift + self.centre)[..., None]], dim=2)
            return torch.cat([top, top.new_tensor((0, 0, 0, 1)).expand(len(top), 1, 4)], dim=1)


def _rotations(numbers: torch.Tensor) -> torch.Tensor:
    """From Zhou et al.'s six numbers, by Gram-Schmidt, or from a quaternion (w, x, y, z)."""
    if numbers.shape[1] == 6:
        first = functional.normalize(numbers[:, :3])
        third = functional.normalize(torch.linalg.cross(first, numbers[:, 3:]))
        return torch.stack([first, torch.linalg.cross(third, first), third], dim=2)
    real, vector = functional.normalize(numbers)[:, None].tensor_split([1], dim=2)
    axes = torch.eye(3, device=numbers.device)[None]
    twice = 2 * torch.linalg.cross(vector, axes)
    return (axes + real * twice + torch.linalg.cross(vector, twice)).mT


class Gate(Network):
    """Chooses among experts from the numbers of their poses, and perhaps of their support."""

    def __init__(self, size: Size, echo: EchoConfig, experts: int) -> None:
        super().__init__(size, echo, ())
        hidden, choices, support, more = (
            (size.pose_gate, 4, 3, 2) if experts == 2 else (128, 2, 5, 7)
        )
        self.inputs = experts * 6 + support * (not size.is_paper) + more * size.cross_checks
        self.head = nn.Sequential(nn.BatchNorm1d(self.inputs), mlp(self.inputs, hidden, choices))

    def forward(self, evidence: torch.Tensor) -> torch.Tensor:
        """The log odds of each choice. The paper's gates see the poses alone."""
        return self.head(evidence[:, : self.inputs]).float()

"""The networks by name, and their stored form."""

import dataclasses
import functools
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch

from activeloc.audio.config import EchoConfig
from activeloc.audiovisual import networks
from activeloc.audiovisual.networks import Network
from activeloc.audiovisual.sizes import SIZES, Size
from activeloc.core.arrays import Array
from activeloc.core.errors import ConfigError, StorageError
from activeloc.core.paths import ASSETS
from activeloc.core.storage import CONFIG_FILE, read_document, read_stored, write_stored
from activeloc.core.tensors import best_device, seeded, set_weights, weights_of

SHIPPED = ASSETS / "audiovisual"

_FORMAT = ("activeloc-av-network", 1)
_ECHO, _IMAGE, _BOTH = ("echo",), ("image",), ("echo", "image")
_surround = functools.partial(functools.partial, networks.SurroundDepth)
_ablation = functools.partial(_surround, reads_envelopes=False)
_relative = functools.partial(functools.partial, networks.PoseRegressor, views=2)
_absolute = functools.partial(functools.partial, networks.PoseRegressor, views=1)

ARCHITECTURES: dict[str, Callable[[Size, EchoConfig], Network]] = {
    "surround": _surround(),
    "echonet": _ablation(shares_decoder=False, has_phase=False, is_resnet=False),
    "echonet-shared": _ablation(has_phase=False, is_resnet=False),
    "resnet": _ablation(has_phase=False),
    "resnet-phase": _ablation(),
    "echo-matcher": networks.EchoMatcher,
    "echo-descriptor": networks.EchoDescriptor,
    "netvlad": networks.NetVlad,
    "gem": networks.Gem,
    "place-gate": functools.partial(networks.Gate, experts=1),
    "echo-relative": _relative(senses=_ECHO),
    "image-relative": _relative(senses=_IMAGE),
    "av-relative": _relative(senses=_BOTH),
    "attention-relative": _relative(senses=_BOTH, attends=True),
    "pose-gate": functools.partial(networks.Gate, experts=2),
    "posenet": _absolute(senses=_IMAGE),
    "posenet-quaternion": _absolute(senses=_IMAGE, rotation="quaternion"),
    "echo-regression": _absolute(senses=_ECHO),
    "av-regression": _absolute(senses=_BOTH, attends=True),
}


def new_network(name: str, size: Size, echo: EchoConfig, seed: int = 0) -> Network:
    with seeded(seed):
        return ARCHITECTURES[name](size, echo).to(best_device(), memory_format=torch.channels_last)


def compact_weights(network: Network) -> dict[str, Array]:
    """Matrices in half precision. Batch statistics need their range."""
    weights = weights_of(network).items()
    return {name: each.astype(np.float16) if each.ndim > 1 else each for name, each in weights}


def save_network(
    folder: Path, name: str, network: Network, provenance: Mapping[str, Any] | None = None
) -> None:
    echo = network.echo.model_dump(mode="json", exclude_defaults=True)
    size = {"size": network.size.name, "cross_checks": network.size.cross_checks}
    options = {**size, "echo": echo, "provenance": provenance}
    write_stored(folder / name, _FORMAT, options, compact_weights(network))


def holds_network(folder: Path, name: str) -> bool:
    return (folder / name / CONFIG_FILE).is_file()


def network_checksum(folder: Path, name: str) -> str:
    if not holds_network(folder, name):
        raise ConfigError(f"{folder} holds no network {name!r}. `activeloc av train` makes it.")
    return str(read_document(folder / name / CONFIG_FILE, _FORMAT).get("checksum"))


def provenance_of(folder: Path, name: str) -> dict[str, Any]:
    return dict(read_stored(folder / name, _FORMAT)[0].get("provenance") or {})


def load_network(folder: Path, name: str) -> Network:
    """Frozen, and shared within the process."""
    return _loaded(folder, name, network_checksum(folder, name))


@functools.lru_cache(maxsize=32)
def _loaded(folder: Path, name: str, checksum: str) -> Network:
    options, weights = read_stored(folder / name, _FORMAT)
    try:
        cross_checks = options.get("cross_checks", False)  # Earlier gates had fewer inputs.
        size = dataclasses.replace(SIZES[options["size"]], cross_checks=cross_checks)
        network = new_network(name, size, EchoConfig(**options["echo"]))
        set_weights(network, weights)
    except (KeyError, TypeError, RuntimeError) as error:
        raise StorageError(f"The weights in {folder / name} do not fit that network.") from error
    return network.eval().requires_grad_(False)

"""Trains the scene-independent audio-visual networks, each when it is first needed."""

import contextlib
import functools
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from scipy.cluster.vq import kmeans

from activeloc.audiovisual import objectives
from activeloc.audiovisual.datasets import for_each_scene, world_of
from activeloc.audiovisual.gates import relative_errors
from activeloc.audiovisual.loop import Objective, train
from activeloc.audiovisual.networks import Network
from activeloc.audiovisual.sizes import SIZES, Phase
from activeloc.audiovisual.training_data import (
    AvConfig,
    Columns,
    Part,
    TrainingData,
    split,
)
from activeloc.audiovisual.trials import Setup, Split, pair_trials, place_trials
from activeloc.audiovisual.views import Views
from activeloc.audiovisual.weights import (
    SHIPPED,
    holds_network,
    load_network,
    new_network,
    save_network,
)
from activeloc.core.arrays import Array
from activeloc.core.errors import ConfigError, unknown_name
from activeloc.core.locks import sole_use
from activeloc.core.storage import read_document, write_document
from activeloc.core.tensors import set_weights, weights_of

# What the localizers and the gated rows need. The others are baselines and ablations.
ESSENTIAL = (
    "echo-matcher",
    "echo-descriptor",
    "surround",
    "echo-relative",
    "netvlad",
    "gem",
    "place-gate",
    "pose-gate",
)

_FORMAT = ("activeloc-av-run", 1)
_RUN_FILE = "run.json"
_CLUSTERED_IMAGES = 300
_PRECISE_M = 0.25
_FAIR_DEG = 10.0
_FEW_MATCHES = 20
_HELD_GATE_SCENES = slice(2, None, 4)  # A query is in several trials, so rows would share it.
_FINE_TUNED = "echo-matcher", "echo-descriptor", "echo-relative"


class _Recipe(NamedTuple):
    schedule: str
    data: Callable[[], tuple[Part, Part]]  # To train on, and to validate on.
    objective: Callable[[Network, Part], Objective]


def stored_config(folder: Path) -> AvConfig | None:
    path = folder / _RUN_FILE
    return AvConfig(**read_document(path, _FORMAT).get("config", {})) if path.exists() else None


class Trainer:
    """Networks come from `weights` if they are there. The rest are trained into `out`."""

    def __init__(self, config: AvConfig, out: Path, weights: Path | None = None) -> None:
        if stored_config(out) not in (None, config):
            raise ConfigError(f"{out} holds a run with other options. Choose another folder.")
        self.config, self.out, self.weights = config, out, weights or out
        self._size, self._data = SIZES[config.size], TrainingData(config)

    def network(self, name: str) -> Network:
        if holds_network(self.weights, name):
            return load_network(self.weights, name)
        if not holds_network(self.out, name):
            self._train(name)
        return load_network(self.out, name)

    def _train(self, name: str) -> None:
        if name not in self._recipes:
            raise ConfigError(unknown_name("network", name, self._recipes))
        config, checkpoint = self.config, self.out / name / "checkpoint"
        schedule, data, make_objective = self._recipes[name]
        phases = self._size.schedule(schedule, config.epoch_share)
        with sole_use(self.out / name):
            start = load_network(config.start_from or SHIPPED, name) if config.recordings else None
            size = start.size if start else self._size
            network = new_network(name, size, config.echo, config.seed)
            if start:
                set_weights(network, weights_of(start))
                phases = [_fine_tuning(phases)] if self._is_fine_tuned(name) else []
            elif pretrained := _pretrained(network, schedule):
                network.adopt_encoder(self.network(pretrained))
            curve = []
            if phases:
                training, held = data()
                if name == "netvlad":
                    self._start_from_clusters(network, training)
                objective, validation = make_objective(network, training), None
                with contextlib.suppress(objectives.NoPairs):
                    validation = make_objective(network, held)
                self._claim_folder()  # Only now, so that a misspelt scene does not.
                curve = train(network, objective, phases, name, config.seed, checkpoint, validation)
            save_network(self.out, name, network, {"curve": curve})
            shutil.rmtree(checkpoint, ignore_errors=True)

    def _claim_folder(self) -> None:
        write_document(
            self.out / _RUN_FILE, _FORMAT, {"config": self.config.model_dump(mode="json")}
        )

    def _is_fine_tuned(self, name: str) -> bool:
        """Recordings have no surround depth, and too few scenes for a gate. The rest is copied."""
        training, _ = self._data.echoes
        self._claim_folder()
        return name in _FINE_TUNED and (name != "echo-matcher" or training.has_predictions)

    @functools.cached_property
    def _recipes(self) -> dict[str, _Recipe]:
        echoes, images = lambda: self._data.echoes, lambda: self._data.images
        places, poses = (functools.partial(self._tried, each) for each in (_try_places, _try_pairs))
        ablations = "echonet", "echonet-shared", "resnet", "resnet-phase"
        baselines = "image-relative", "av-relative", "attention-relative"
        return {
            "surround": _Recipe("surround", echoes, _surround),
            **dict.fromkeys(ablations, _Recipe("ablation", echoes, _surround)),
            "echo-matcher": _Recipe("echo-matcher", echoes, _matcher),
            "echo-descriptor": _Recipe("echo-descriptor", echoes, _echo_descriptor),
            "echo-relative": _Recipe("echo-relative", echoes, _echo_relative),
            **dict.fromkeys(
                ("netvlad", "gem"), _Recipe("image-descriptor", images, _image_descriptor)
            ),
            **dict.fromkeys(baselines, _Recipe("relative", images, _image_relative)),
            "place-gate": _Recipe("place-gate", places, _gate),
            "pose-gate": _Recipe("pose-gate", poses, _gate),
        }

    def _start_from_clusters(self, network: Network, part: Part) -> None:
        rng = np.random.default_rng(self.config.seed)
        each = _CLUSTERED_IMAGES // len(part.scenes) + 1
        images = np.vstack([rng.choice(own["image"], each) for own in part.scenes])
        features = network.eval().features({"image": images})
        cells = rng.permutation(network.cells(features).flatten(0, 1).cpu().numpy())
        centres = cells[: self._size.clusters].copy()
        found = kmeans(cells, centres, thresh=1e-3)[0]
        centres[: len(found)] = found  # It drops clusters that stay empty.
        network.start_from(torch.from_numpy(centres))

    def _tried(self, try_experts: Callable[..., Columns]) -> tuple[Part, Part]:
        of_places = *["echo-matcher"] * self._size.cross_checks, "echo-descriptor", "netvlad"
        for expert in ("echo-relative", *of_places * (try_experts is _try_places)):
            self.network(expert)
        work = functools.partial(try_experts, self.config, self.weights)
        tried = for_each_scene(work, self.config.gate_scenes, "Trying the experts")
        return split(tried, _HELD_GATE_SCENES)


def _pretrained(network: Network, schedule: str) -> str | None:
    """The network whose echo encoder this one starts from."""
    if "echo" not in network.trunks or schedule in ("ablation", "echo-matcher"):
        return None
    if network.reads_envelopes and schedule in ("echo-descriptor", "surround"):
        return "echo-matcher"
    return None if schedule == "surround" else "surround"


def _fine_tuning(phases: list[Phase]) -> Phase:
    phase = next((each for each in phases if each.tuned), phases[-1])
    return Phase(phase.epochs, phase.learning_rate / 10, min(phase.batch, 256), ("echo",))


def _ear_column(network: Network) -> str:
    return "envelope" if network.reads_envelopes else "echo"


def _surround(network: Network, part: Part) -> Objective:
    return objectives.surround_objective(network, part.heard(_ear_column(network), "surround"))


def _matcher(network: Network, part: Part) -> Objective:
    return objectives.matcher_objective(network, part.heard("envelope"), part.predicted("envelope"))


def _with_predictions(network: Network, part: Part) -> Views:
    """A map holds echoes that are predicted from the scene model too."""
    heard = part.heard(_ear_column(network))
    if not part.has_predictions:
        return heard
    return Views.joined([heard, part.predicted(_ear_column(network))[::2]])


def _echo_descriptor(network: Network, part: Part) -> Objective:
    return objectives.descriptor_objective(network, _with_predictions(network, part), 0.65, 20.0)


def _echo_relative(network: Network, part: Part) -> Objective:
    return objectives.relative_objective(network, _with_predictions(network, part))


def _image_descriptor(network: Network, part: Part) -> Objective:
    return objectives.descriptor_objective(network, part.heard("image"), 0.8, 25.0)


def _image_relative(network: Network, part: Part) -> Objective:
    return objectives.relative_objective(network, part.heard("image", _ear_column(network)))


def _gate(network: Network, part: Part) -> Objective:
    return objectives.gate_objective(network, part.column("evidence"), part.column("merits"))


def _try_places(config: AvConfig, weights: Path, scene: str) -> Columns:
    world = world_of(scene, echo=config.echo)
    splits = Split.of_grid(world), Split.of_walk(world, Setup(acoustics=0.5))
    trials = [trial for each in splits for kind in place_trials(each, weights) for trial in kind]
    distances = np.array([(each.echo_m, each.image_m) for each in trials])
    merits: Array = -distances
    if not SIZES[config.size].is_paper:  # What counts is being right, and then being precise.
        is_precise = np.array([each.matched_m < _PRECISE_M for each in trials])
        merits = (distances <= objectives.RIGHT_RETRIEVAL_M) + np.outer(is_precise - 0.2, (0, 0.1))
    return {"evidence": np.array([each.evidence for each in trials]), "merits": merits}


def _try_pairs(config: AvConfig, weights: Path, scene: str) -> Columns:
    trials = pair_trials(world_of(scene, echo=config.echo), load_network(weights, "echo-relative"))
    errors = np.array(
        [relative_errors(each, trials.truth) for each in trials.experts.combinations()]
    )
    if not SIZES[config.size].is_paper:  # From 5° to 25° matters more than from 100° to 120°.
        errors = np.log1p(errors / _FAIR_DEG)
    rows = trials.experts.has_matched | (trials.experts.has_matched.sum() < _FEW_MATCHES)
    return {"evidence": trials.experts.evidence[rows], "merits": -errors.sum(axis=2).T[rows]}

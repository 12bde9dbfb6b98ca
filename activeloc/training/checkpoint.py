"""A run's state, without pickle: weights, Adam's moments and the count of steps."""

import dataclasses
from pathlib import Path
from typing import Any

from activeloc.agents.policy import new_network
from activeloc.core.arrays import Array
from activeloc.core.errors import StorageError
from activeloc.core.storage import read_stored, write_stored
from activeloc.core.tensors import (
    moments_of,
    set_moments,
    set_weights,
    weights_and_moments,
    weights_of,
)
from activeloc.tracking.config import without_retired
from activeloc.training.config import TrainConfig

_FORMAT = ("activeloc-checkpoint", 2)


@dataclasses.dataclass
class Checkpoint:
    config: TrainConfig
    steps: int
    weights: dict[str, Array]
    moments: dict[str, Array] = dataclasses.field(default_factory=dict)

    @classmethod
    def load(cls, folder: Path) -> Checkpoint:
        options, arrays = read_stored(folder, _FORMAT)
        arrays, moments = weights_and_moments(arrays)
        try:
            env = without_retired(options["config"]["env"])
            config = TrainConfig(**options["config"] | {"env": env})
            set_weights(new_network(config.policy), arrays)
            return cls(config, int(options["steps"]), arrays, moments)
        except (KeyError, TypeError, RuntimeError) as error:
            raise StorageError(
                f"The checkpoint in {folder} does not fit the policy that it describes."
            ) from error

    def save(self, folder: Path) -> None:
        options = {"steps": self.steps, "config": self.config.model_dump(mode="json")}
        write_stored(folder, _FORMAT, options, self.weights | self.moments)

    def restore(self, algorithm: Any) -> None:
        weights, moments = self.weights, self.moments

        def put(learner: Any) -> None:
            network, optimizer = _parts(learner)
            set_weights(network, weights)
            set_moments(optimizer, moments)

        _on_learner(algorithm, put)
        algorithm.env_runner_group.sync_weights(
            from_worker_or_learner_group=algorithm.learner_group,
            inference_only=True,
            timeout_seconds=None,
        )

    def update(self, algorithm: Any, steps: int) -> None:
        def take(learner: Any) -> tuple[dict[str, Array], dict[str, Array]]:
            network, optimizer = _parts(learner)
            return weights_of(network), moments_of(optimizer)

        self.weights, self.moments = _on_learner(algorithm, take)
        self.steps += steps


def _parts(learner: Any) -> tuple[Any, Any]:
    return learner.module["default_policy"].unwrapped().network, learner.get_optimizer()


def _on_learner(algorithm: Any, work: Any) -> Any:
    return next(iter(algorithm.learner_group.foreach_learner(work))).get()

"""The RLModule, and how it goes into an RLlib config."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import ray
from ray.rllib.core.columns import Columns
from ray.rllib.core.rl_module.apis import ValueFunctionAPI
from ray.rllib.core.rl_module.rl_module import RLModuleSpec
from ray.rllib.core.rl_module.torch import TorchRLModule

from activeloc.agents.network import PolicyNetwork
from activeloc.envs.batch import BatchedEnv
from activeloc.envs.vector import team_for
from activeloc.training.env import PolicyEnv

SEQUENCE_STEPS = 16


class ActiveLocModule(TorchRLModule, ValueFunctionAPI):
    """`PolicyNetwork` over any flat Dict of Boxes. Its model config takes `size` and `memory`."""

    def setup(self) -> None:
        shapes = {name: space.shape for name, space in self.observation_space.items()}
        size, memory = (
            self.model_config.get("size", "small"),
            self.model_config.get("memory", False),
        )
        self.network = PolicyNetwork(shapes, self.action_space, size, memory)

    def get_initial_state(self) -> dict[str, Any]:
        return (
            {}
            if self.network.memory is None
            else {"memory": np.zeros(self.network.width, np.float32)}
        )

    def _forward(self, batch: dict[str, Any], **kwargs: Any) -> dict[str, Any]:
        features, state = self.network(
            batch[Columns.OBS], batch.get(Columns.STATE_IN, {}).get("memory")
        )
        outputs = {Columns.ACTION_DIST_INPUTS: self.network.logits(features)}
        if state is not None:
            outputs[Columns.STATE_OUT] = {"memory": state}
        return outputs | ({Columns.EMBEDDINGS: features} if kwargs.get("keep_features") else {})

    def _forward_train(self, batch: dict[str, Any], **kwargs: Any) -> dict[str, Any]:
        return self._forward(batch, keep_features=True)

    def compute_values(self, batch: dict[str, Any], embeddings: Any = None) -> Any:
        features = (
            self._forward_train(batch)[Columns.EMBEDDINGS] if embeddings is None else embeddings
        )
        return self.network.value(features).squeeze(-1)


class _Envs:
    """RLlib takes a class and no function. It adds `num_envs` to the task, if it wants a batch."""

    def __new__(cls, options: Mapping[str, Any]) -> Any:
        env = PolicyEnv({name: each for name, each in options.items() if name != "num_envs"})
        if (count := options.get("num_envs")) is None:
            return env
        # The driver's own runner has all the cores, and any other has one.
        is_remote = ray.is_initialized() and ray.get_runtime_context().get_actor_id()
        threads, processes = team_for(env.env, 1 if is_remote else None, None)
        return BatchedEnv(env, count, threads=threads, processes=processes)


def configure(config: Any, **task: Any) -> Any:
    """Puts the env and the module into an RLlib config. `task` is `TaskConfig`'s fields.

    Scenes are prepared here, since RLlib gives up on a runner that takes a minute to sample.
    """
    env = PolicyEnv(task)
    policy = env.task.policy
    model = {"size": policy.size, "memory": policy.memory, "max_seq_len": SEQUENCE_STEPS}
    return (
        config.environment(
            _Envs, env_config=env.task.model_dump(mode="json"), disable_env_checking=True
        )
        .env_runners(sample_timeout_s=3600, gym_env_vectorize_mode="vector_entry_point")
        .rl_module(rl_module_spec=RLModuleSpec(ActiveLocModule, model_config=model))
    )

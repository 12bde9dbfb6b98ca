"""Benchmarks an agent of your own beside two baselines."""

import numpy as np

import activeloc


class DoorSeeker:
    """Turns until the way ahead is open, and then takes it."""

    observations = ("depth", "collided")

    def reset(self, briefing):
        self.step_m = briefing.config.motion.forward_m

    def act(self, observation):
        height, width, _ = observation["depth"].shape
        ahead = observation["depth"][height // 2 :, 2 * width // 5 : 3 * width // 5]
        is_open = np.quantile(ahead, 0.1) > 4 * self.step_m and not observation["collided"][0]
        return activeloc.Action.FORWARD if is_open else activeloc.Action.LEFT


if __name__ == "__main__":
    print(activeloc.run_benchmark("home:3", agents=[DoorSeeker, "random", "planner"], episodes=10))

import dataclasses

import numpy as np
import pytest

import activeloc
from activeloc.agents.actions import MOVES
from activeloc.envs.env import ActiveLocEnv
from activeloc.geometry.planar import Pose2D
from activeloc.sim.simulator import Simulator
from tests.support import HOME, FirstPose


class Blind(FirstPose):
    def localize(self, frame, rng):
        return None


def share_at(place, fix, prior):
    samples = prior.briefing.belief_of(fix.observation)
    return place.is_near(samples, 0.4, 0.3).sum() / len(fix.observation["belief"])


def tracker_on(prior, localizer):
    return activeloc.Tracker(
        dataclasses.replace(prior, localizer=localizer), observations=["belief"]
    )


def test_scans_alone_find_the_place_and_find_it_again(world, prior):
    rng, cells, shares = np.random.default_rng(0), np.argwhere(world.plan.clearance > 0.5), []
    cells = cells[world.plan.free[tuple(cells.T)]]
    for seed in range(3):
        tracker = tracker_on(prior, Blind())
        simulator = Simulator(world, world.body.draw_pose(cells, rng), seed, with_echo=False)
        for _ in range(2):
            for _ in range(18):
                fix = tracker.update(simulator.step(MOVES["left"]))
            shares.append(share_at(simulator.pose2d, fix, prior))
            simulator.pose2d = world.body.draw_pose(cells, rng)
    assert np.median(shares[::2]) > 0.9 and np.median(shares[1::2]) > 0.9


def test_a_robot_at_rest_learns_nothing_more(world, prior):
    tracker = tracker_on(prior, Blind())
    frame = Simulator(world, Pose2D.of(world.mapping_poses[7]), 0, with_echo=False).frame
    spreads = [
        tracker.update(frame.with_odometry(np.zeros(3))).observation["belief"][:, :2].std(axis=0)
        for _ in range(12)
    ]
    assert spreads[-1].max() > 0.5 * spreads[0].max() > 0.05


def test_a_localizers_likelihood_weighs_frames_without_depth(world, prior):
    start = Pose2D.of(world.mapping_poses[30])

    class Beacon(Blind):
        sensors = ("echo",)

        def log_likelihood(self, frame, poses):
            return 12 - 8 * np.hypot(*(poses[:, :2] - start[:2]).T)

    tracker = tracker_on(prior, Beacon())
    for _ in range(3):
        fix = tracker.update(activeloc.Frame(echo=np.ones((2, 8)), odometry=(0, 0, 0.5)))
    samples = prior.briefing.belief_of(fix.observation)
    assert len(samples) > 60 and np.hypot(*(samples[:, :2] - start[:2]).T).mean() < 0.3


def test_an_agent_names_the_observation_that_it_lacks(prior):
    env = ActiveLocEnv(HOME, observations=("depth", "odometry", "collided"))
    observation, _ = env.reset(seed=0)
    agent = activeloc.make_agent("planner")
    agent.reset(env.briefing)
    with pytest.raises(activeloc.ActiveLocError, match="'belief' among"):
        agent.act(observation)

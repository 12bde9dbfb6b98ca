"""Why some baselines fall short of Fang et al.'s: the forest, ICP and `scene-descent` on their own.

Usage: python -m benchmarks.viewpoints
"""

from unittest import mock

import gymnasium as gym
import numpy as np

import activeloc
from activeloc.geometry.images import DEPTH
from activeloc.localizers import forest
from activeloc.tracking.observations import encode_pose
from activeloc.tracking.verdict import Verdict
from benchmarks import peers
from benchmarks.common import print_table

SCENES, VIEWS = [f"lounge:{number}" for number in range(15, 19)], 150
DESCENTS = 30


def published_splits(config):
    """Half compare depth, all at zero, within 65 or 130 pixel-metres at a focal length of 480."""
    rng, shape = np.random.default_rng(0), (config.trees, 2**config.depth)
    plane = np.where(rng.random(shape) < 0.5, DEPTH, rng.integers(3, size=shape))
    reach_m = np.where(plane == DEPTH, 65, 130) / 480
    x, y = (rng.uniform(-1, 1, (2, *shape)) * reach_m / forest.UNIT).astype(int)
    return np.stack([x << 16 | y & 0xFFFF, plane], axis=-1).astype(np.int32)


def errors_in(scene):
    """By view, metres and degrees: of both forests, and of both ICPs' corrections of ours."""
    env = gym.make("ActiveLoc-v0", scene=scene, starts="hard", start_draws=1).unwrapped
    prior, published, rng = env.prior_map, forest.Forest(trees=5), np.random.default_rng(0)
    with mock.patch.object(forest, "_random_splits", published_splits):
        published.fit(env.world.mapping_frames(), env.world.mapping_poses)
    for seed in range(VIEWS):
        env.reset(seed=seed)
        frame, truth = env.episode.state.frame, env.episode.state.true_pose
        ours, theirs = (each.localize(frame, rng) for each in (prior.localizer, published))
        errors = np.full((4, 2), np.inf)
        if theirs:
            errors[1] = activeloc.pose_error(theirs.pose, truth)
        if ours:
            errors[0] = activeloc.pose_error(ours.pose, truth)
            alignment = prior.model.align(frame, ours.pose, prior.trust.residuals)
            errors[2] = Verdict(prior.config, {}, alignment).camera_uncertainty
            views = (frame.rgb, frame.depth), prior.model.render(ours.pose, frame.camera)
            found = peers.colored_icp(*(peers.cloud_of(*view, frame.camera) for view in views))
            if found is not None:
                errors[3] = activeloc.pose_error(found, np.eye(4))
        yield errors


def descents(scene, is_told):
    """For each episode, whether it stopped at once and whether it ended right."""
    agent = activeloc.make_agent("scene-descent")
    options = {"starts": "hard", "stop": "agent", "observations": agent.observations}
    env = gym.make("ActiveLoc-v0", scene=scene, **options).unwrapped
    for seed in range(DESCENTS):
        (observation, info), has_ended = env.reset(seed=seed), False
        agent.reset(env.briefing)
        while not has_ended:
            if is_told:
                truth = encode_pose(info["true_pose"], env.briefing.map_frame)
                observation["pose_estimate"] = np.array([*truth, 1, 1], np.float32)
            observation, _, *ends, info = env.step(agent.act(observation))
            has_ended = any(ends)
        yield info["steps"] == 0, info["is_success"]


def percent(tests):
    return f"{100 * tests.mean():.1f}"


if __name__ == "__main__":
    errors = np.array([each for scene in SCENES for each in errors_in(scene)]).swapaxes(0, 1)
    small, near = ((errors <= limits).all(axis=2) for limits in ((0.05, 5), (0.5, 15)))
    print_table(
        ("Splits", "Within 5 cm/5°, %", "Within 50 cm/15°, %"),
        [(name, percent(small[n]), percent(near[n])) for n, name in enumerate(("Ours", "Theirs"))],
    )
    print_table(
        ("ICP", "Accepts right estimates, %", "Accepts those at another place, %"),
        [
            (name, percent(small[n, small[0]]), percent(small[n, ~near[0]]))
            for n, name in ((2, "Ours"), (3, "Open3D's"))
        ],
    )
    rows = []
    for name, is_told in (("Its estimate", False), ("The true pose", True)):
        outcomes = np.array([each for scene in SCENES for each in descents(scene, is_told)])
        rows.append((name, *map(percent, outcomes.T)))
    print_table(("`scene-descent` steers by", "Stops at once, %", "Accuracy, %"), rows)

import numpy as np
import pytest
import trimesh

import activeloc
from activeloc.agents.actions import MOVES
from activeloc.agents.navigation import StepField
from activeloc.benchmark.play import play_episode
from activeloc.envs.env import ActiveLocEnv
from activeloc.geometry.planar import Pose2D
from tests.support import HOME, box, furnished_room

AGENTS = [
    "no-movement",
    "random",
    "turn-around",
    "camera-descent-1",
    "scene-descent",
    "active-markov",
    "oracle",
]


@pytest.fixture(scope="module")
def methods(world):
    runs = (
        activeloc.run_benchmark(HOME, agents=AGENTS, episodes=8, workers=1, max_steps=50),
        # Each of its steps tries a dozen.
        activeloc.run_benchmark(
            HOME, agents="camera-descent-2", episodes=2, workers=1, max_steps=8
        ),
    )
    assert not any(results.failures for results in runs)
    return {method.agent: method for results in runs for method in results.methods}


def test_moving_helps_and_the_oracle_bounds_the_rest(methods):
    accuracy = {name: method.summary["accuracy"]["mean"] for name, method in methods.items()}
    assert accuracy["oracle"] == 1 and accuracy["no-movement"] <= accuracy["turn-around"] < 1
    assert accuracy["no-movement"] < max(accuracy["random"], accuracy["active-markov"])
    assert [name for name, method in methods.items() if method.privileged] == [
        "camera-descent-1",
        "oracle",
        "camera-descent-2",
    ]


@pytest.mark.slow
@pytest.mark.parametrize("name", ["camera-descent-1", "camera-descent-2"])
def test_camera_descent_beats_standing_still(name):
    """In a home's unmapped rooms it has no slope to follow, so this is in a lounge."""
    results = activeloc.run_benchmark(
        "lounge:3", agents=[name, "no-movement"], episodes=20, workers=1, max_steps=25
    )
    moving, still = (row["accuracy"]["mean"] for row in results.summary)
    assert moving > still + 0.2


def test_scene_descent_walks_to_low_uncertainty_and_stops_there(world, prior):
    """It starts where it is uncertain on the whole, and yet has a view that localizes."""
    env, agent = ActiveLocEnv(HOME, stop="agent"), activeloc.make_agent("scene-descent")
    by_view, sites = prior.uncertainty.by_view, prior.uncertainty.sites
    views = np.argwhere((by_view == 0) & (by_view.mean(axis=1, keepdims=True) > 0.6))
    outcomes = [
        play_episode(env, agent, {"pose": (*sites[site], heading * np.pi / 6), "noise_seed": 0})
        for site, heading in views[:: len(views) // 40 + 1]
    ]
    ends = [prior.uncertainty.by_cell[world.plan.cell(*each.path[-1])] for each in outcomes]
    assert np.mean(np.array(ends) <= 0.5) > 0.35
    assert np.mean([each.success for each in outcomes]) > 0.25


def test_steps_are_counted_as_the_paper_counts_them(methods):
    assert (
        methods["no-movement"].summary["steps_all"] == 0
        and methods["turn-around"].summary["steps_all"] == 12
    )


def test_camera_descent_takes_the_least_uncertain_action(env):
    env, agent = env.unwrapped, activeloc.make_agent("camera-descent-1")
    observation, _ = env.reset(seed=4)
    with pytest.raises(activeloc.ActiveLocError, match="privileged"):
        agent.reset(env.briefing)
    agent.reset(env.briefing, env.look_ahead)
    for _ in range(5):
        least = min(
            env.briefing.relative_uncertainty(
                *env.look_ahead().after(action).state.fix.verdict.camera_uncertainty
            )
            for action in range(3)
        )
        observation, *_ = env.step(agent.act(observation))
        assert env.briefing.relative_uncertainty(
            *observation["camera_uncertainty"]
        ) == pytest.approx(least, rel=1e-5)


def test_the_step_field_leads_across_the_home(env, world):
    briefing, rng = env.unwrapped.briefing, np.random.default_rng(0)
    goal = briefing.site_of_cell[world.plan.cell(*world.mapping_poses[0, :2, 3])]
    field = StepField(
        briefing, np.where(np.arange(len(briefing.sites)) == goal, 0, np.inf)[:, None]
    )
    place = Pose2D(*world.mapping_poses[-1, :2, 3], 0)
    for _ in range(200):
        if np.hypot(*(briefing.sites[goal] - place[:2])) < 0.3:
            return
        move = list(MOVES.values())[field.action_costs(np.array([place])).argmin()]
        place, _ = world.body.arrive(place, world.body.aim(place, move, (rng.normal(), 0)))
    pytest.fail(f"stuck at {place}")


def test_a_scan_fits_the_floor_plan_best_where_it_was_taken(env, world):
    briefing, rng, ranks = env.unwrapped.briefing, np.random.default_rng(0), []
    places = np.array([world.body.draw_pose(np.argwhere(world.plan.free), rng) for _ in range(300)])
    for index, place in enumerate(places[:30]):
        scan = briefing.ranges.read(
            world.sensors.capture(world.pose_at(place), 0, False).depth, briefing.camera
        )
        misfits = briefing.ranges.misfit(places, scan, 0.1)
        ranks.append(np.mean(misfits < misfits[index]))
    assert np.median(ranks) < 0.02


@pytest.mark.parametrize("localizer", ["forest", "sequential"])
def test_the_planner_leaves_a_bare_room_by_a_narrow_door(tmp_path, localizer):
    """Only the furnished room is mapped. The door is 60 cm wide, and the agent 30."""
    shell, *furniture = furnished_room().dump()
    shell.update_faces(shell.face_normals[:, 0] < 0.5)
    bare = box((4, 0, 0), (7.5, 3.2, 2.5))
    bare.update_faces(bare.face_normals[:, 0] > -0.5)
    walls = box((3.95, 0, 0), (4.05, 1.1, 2.5)), box((3.95, 1.7, 0), (4.05, 3.2, 2.5))
    trimesh.Scene([shell, *furniture, bare, *walls]).export(tmp_path / "two.glb")
    poses = [
        activeloc.level_pose(x, 2, 1, yaw) for x in (1.5, 2.5) for yaw in np.linspace(1.2, 5.1, 6)
    ]
    agent = activeloc.make_agent("planner")
    env = ActiveLocEnv(
        tmp_path / "two.glb", localizer, mapping_poses=poses, observations=agent.observations
    )
    starts = (7, 2.8, 0), (7, 0.4, -1), (4.5, 2.8, 1.5), (6, 2.6, 0.5)
    outcomes = [play_episode(env, agent, {"pose": pose, "noise_seed": 0}) for pose in starts]
    assert all(each.success and each.stopped and each.steps > 2 for each in outcomes)
    assert localizer == "sequential" or any(each.path[-1][0] < 4.6 for each in outcomes)

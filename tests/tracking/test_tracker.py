import copy
import dataclasses
import pickle

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import data_equivalence

import activeloc
from activeloc.agents.actions import MOVES
from activeloc.geometry.planar import Pose2D, camera_motion
from activeloc.sim.simulator import Simulator
from tests.support import HOME, RECORDING_FROM_WORLD, FirstPose, handheld_recording, rigid, shoot


def frame_of(observation, camera):
    readings = (observation.get(name) for name in ("rgb", "depth", "echo", "odometry"))
    return activeloc.Frame(camera, *readings)


@pytest.mark.parametrize(
    ("localizer", "agent"),
    [
        pytest.param("forest", "planner", marks=pytest.mark.slow),
        ("sequential", "planner"),
        ("forest", "ppo-full"),
    ],
)
def test_an_episodes_frames_give_its_observations_verdicts_and_actions(
    world, room_path, tmp_path, localizer, agent
):
    if agent != "planner":
        pytest.importorskip("torch")
    scene = HOME if localizer == "forest" else room_path
    env = gym.make("ActiveLoc-v0", scene=scene, localizer=localizer, starts="hard", stop="agent")
    env.unwrapped.prior_map.save(tmp_path)
    tracker, verdicts = activeloc.Tracker(activeloc.PriorMap.load(tmp_path)), set()
    inside, outside = (activeloc.make_agent(agent) for _ in range(2))
    for seed in range(4):
        observation, info = env.reset(seed=seed)
        tracker.reset()
        inside.reset(env.unwrapped.briefing), outside.reset(tracker.briefing)
        for _ in range(35):
            fix = tracker.update(frame_of(observation, tracker.briefing.camera), info["collided"])
            assert data_equivalence(fix.observation, observation, exact=True)
            assert fix.localized == info["localized"] == (not fix.reasons)
            np.testing.assert_array_equal(
                np.zeros((4, 4)) if fix.pose is None else fix.pose, info["estimated_pose"]
            )
            action = inside.act(observation)
            assert outside.act(fix.observation) == action
            observation, *_, info = env.step(action)
            verdicts.add(fix.localized)
    assert verdicts == {True, False}


@pytest.mark.parametrize("odometry", ["none", "4×4"])
@pytest.mark.parametrize(
    "camera",
    [activeloc.Camera(424, 240, 230, 236, 205, 125), activeloc.Camera(120, 160, 110, 110, 60, 80)],
)
def test_another_handheld_camera_is_tracked_in_the_recordings_frame(
    handheld_map, room_path, camera, odometry
):
    frames, poses = handheld_recording(room_path, 40, -15, seed=1, camera=camera)
    tracker, fixes = activeloc.Tracker(handheld_map), []
    for frame, pose, before in zip(frames, poses, np.roll(poses, 1, axis=0), strict=True):
        motion = None if odometry == "none" else np.linalg.inv(before) @ pose
        fixes.append(tracker.update(dataclasses.replace(frame, odometry=motion)))
    truth = RECORDING_FROM_WORLD @ poses
    errors = np.array(
        [activeloc.pose_error(fix.pose, pose) for fix, pose in zip(fixes, truth, strict=True)]
    )
    assert (errors < (0.02, 1)).all() and np.mean([fix.localized for fix in fixes]) > 0.7
    assert all(fix.probability > 0.8 for fix in fixes if fix.localized)
    assert (
        fixes[0].observation["depth"].shape == (120, 160, 1) and "echo" not in fixes[0].observation
    )


def test_the_planner_drives_a_robot_with_another_camera(world, prior):
    """The robot is simulated at 640×480, and has a wider view than the map's camera."""
    options = {
        "resolution": (640, 480),
        "focal_per_width": 0.6,
        "observations": ("rgb", "depth", "odometry"),
    }
    robot = gym.make(
        "ActiveLoc-v0",
        scene=HOME,
        localizer=FirstPose,
        stop="agent",
        mapping_poses=world.mapping_poses[:1],
        **options,
    )
    tracker, agent = activeloc.Tracker(prior), activeloc.make_agent("planner")
    for seed in range(4):
        observation, info = robot.reset(seed=seed)
        tracker.reset(), agent.reset(tracker.briefing)
        camera = robot.unwrapped.config.camera
        while not (
            fix := tracker.update(frame_of(observation, camera), info["collided"])
        ).localized:
            observation, *_, info = robot.step(agent.act(fix.observation))
            assert info["steps"] < 80
        assert activeloc.pose_error(fix.pose, info["true_pose"])[0] < 0.07


def test_observed_images_are_the_map_cameras(handheld_map, room_path):
    pose = activeloc.level_pose(2, 1.7, 1, 0.4)
    wide, own = (
        shoot(room_path, [pose], each)[0]
        for each in (activeloc.Camera(800, 600, 500, 510, 390, 305), None)
    )
    spoilt = dataclasses.replace(wide, depth=np.where(np.eye(600, 800), np.nan, wide.depth))
    seen = activeloc.Tracker(handheld_map).update(spoilt).observation
    assert (
        np.median(abs(seen["depth"][..., 0] - own.depth)) < 0.003
        and np.isfinite(seen["depth"]).all()
    )
    assert abs(seen["rgb"].astype(int) - own.rgb).mean() < 2


def test_motion_is_estimated_where_the_frames_show_it(handheld_map, room_path):
    moves = [(0.2, 0.01, 0.02), (0, 0, 0.56), (0.03, -0.02, -0.48), (0.04, 0, 0.06)]
    poses = [activeloc.level_pose(1.6, 1.5, 1, 0.3)]
    for move in [*moves, (0, 0, np.pi)]:
        poses.append(poses[-1] @ camera_motion(*move))
    tracker = activeloc.Tracker(handheld_map)
    fixes = [tracker.update(frame) for frame in shoot(room_path, poses)]
    felt = [fix.observation["odometry"] for fix in fixes]
    np.testing.assert_allclose(felt[1:-1], moves, atol=0.01)
    assert not felt[-1].any(), "it starts afresh"
    assert activeloc.pose_error(fixes[-1].pose, RECORDING_FROM_WORLD @ poses[-1])[0] < 0.02


def test_both_forms_of_odometry_mean_the_same(recording):
    before, after = activeloc.level_pose(1, 2, 1, np.pi / 2), activeloc.level_pose(0.9, 2.3, 1, 2)
    move, matrix = (0.3, 0.1, 2 - np.pi / 2), np.linalg.inv(before) @ after
    planar, full = (dataclasses.replace(recording[0][0], odometry=each) for each in (move, matrix))
    np.testing.assert_allclose(planar.previous_from_current, matrix, atol=1e-6)
    np.testing.assert_allclose(full.planar_odometry, move, atol=1e-6)


def answering(pose):
    return type(
        "Fixed",
        (FirstPose,),
        {"localize": lambda *_: None if pose is None else activeloc.Estimate(pose)},
    )


@pytest.mark.parametrize(
    ("error", "reasons"),
    [
        (None, {"no_estimate": 0}),
        (np.eye(4), {}),
        (rigid((0, 0, 0), (0.08, 0, 0)), {"translation": 0.08}),
        (rigid((0, 6, 0)), {"rotation": 6}),
    ],
)
def test_the_papers_rule_gives_reasons_with_their_figures(recording, error, reasons):
    frames, poses = recording
    localizer = answering(None if error is None else activeloc.level_pose(2, 1.7, 1.4, 0))
    prior = activeloc.PriorMap.build(frames, poses, localizer, maps={"spacing_m": 3, "headings": 1})
    if error is not None:
        pose = prior.world_from_recording @ poses[2] @ error
        prior = dataclasses.replace(prior, localizer=answering(pose)())
    fix = activeloc.Tracker(prior, stop="icp").update(frames[2])
    assert fix.reasons == pytest.approx(reasons, rel=0.1)
    assert (fix.probability > 0.5) == (not reasons)


def test_the_covariance_is_loose_along_a_bare_wall(tmp_path):
    from tests.support import box

    box((0, 0, 0), (9, 9, 4)).export(tmp_path / "bare.ply")
    scene = activeloc.load_scene(tmp_path / "bare.ply", up="z", scale=1)
    poses = np.array([activeloc.level_pose(8, y, 2, 0) for y in (4, 4.1, 4.2, 4.3)])
    frames, turn = shoot(scene, poses), rigid((30, 50, 70))
    prior = activeloc.PriorMap.build(frames, turn @ poses, FirstPose, up=turn[:3, 2])
    fix = activeloc.Tracker(prior).update(frames[0])
    deviations = np.sqrt(np.diag(turn[:3, :3].T @ fix.covariance[:3, :3] @ turn[:3, :3]))
    assert deviations[0] < 0.015 and deviations[1:].min() > 0.3 and not fix.localized
    assert np.linalg.eigvalsh(fix.covariance).min() > 0


@pytest.mark.slow
def test_the_probability_is_calibrated_in_a_home(world):
    env = gym.make(
        "ActiveLoc-v0", scene="home:15", observations=("collided",), start_draws=1
    ).unwrapped
    states = [env.reset(seed=seed) and env.episode.state for seed in range(600)]
    chances, are_right = np.array([(each.fix.probability, each.is_success) for each in states]).T
    assert abs(chances.mean() - are_right.mean()) < 0.05
    assert np.square(chances - are_right).mean() < 0.06 < are_right.var()


@pytest.mark.parametrize(
    "clone", [copy.copy, copy.deepcopy, lambda each: pickle.loads(pickle.dumps(each))]
)
def test_a_copy_is_independent(handheld_map, recording, clone):
    frames, tracker = recording[0], activeloc.Tracker(handheld_map)
    tracker.update(frames[0])
    twin, stray = clone(tracker), clone(tracker)
    stray.update(frames[9])
    assert data_equivalence(
        *(each.update(frames[1]).observation for each in (tracker, twin)), exact=True
    )


@pytest.mark.parametrize(
    "odometry", [(1, 2), np.eye(3), np.zeros((4, 4)), (np.nan, 0, 0), "ahead", 0.2]
)
def test_bad_odometry_is_named(recording, odometry):
    with pytest.raises(activeloc.ActiveLocError, match=r"odometry is \(forward, left, turn\) or"):
        dataclasses.replace(recording[0][0], odometry=odometry)


def test_bad_frames_leave_the_tracker_as_it_was(handheld_map, recording):
    frames, tracker = recording[0], activeloc.Tracker(handheld_map)
    tracker.update(frames[0])
    twin = copy.copy(tracker)
    for wrong, message in ((frames[1].without("depth"), "no depth"), (frames[1].rgb, "Frame")):
        with pytest.raises(activeloc.ActiveLocError, match=message):
            tracker.update(wrong)
    np.testing.assert_array_equal(*(each.update(frames[1]).pose for each in (tracker, twin)))


def test_options_that_the_map_depends_on_are_refused(handheld_map):
    assert activeloc.Tracker(handheld_map, stop="icp").briefing.config.stop == "icp"
    with pytest.raises(activeloc.ActiveLocError, match="another camera_height_m"):
        activeloc.Tracker(handheld_map, camera_height_m=0.4)


def test_the_papers_rule_judges_each_frame_alone(world, prior):
    """So it needs no belief, and observing one changes no fix."""
    simulator = Simulator(world, Pose2D.of(world.mapping_poses[12]), 0, with_echo=False)
    trackers = [
        activeloc.Tracker(prior, stop="icp", observations=[name]) for name in ("depth", "belief")
    ]
    for _ in range(4):
        frame = simulator.step(MOVES["left"])
        plain, watched = (tracker.update(frame) for tracker in trackers)
        assert (plain.pose == watched.pose).all() and plain.probability == watched.probability
        assert plain.verdict.evidence.recent_views == 1
    assert trackers[0].belief is None and trackers[1].belief is not None

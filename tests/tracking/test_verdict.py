import dataclasses
import json

import numpy as np
import pytest

import activeloc
from activeloc.agents.actions import MOVES
from activeloc.benchmark.calibration import curve, expected_error, tally
from activeloc.envs.env import ActiveLocEnv
from activeloc.geometry.planar import Pose2D
from activeloc.sim.conditions import Wanted
from activeloc.sim.simulator import Simulator
from activeloc.tracking import probability
from activeloc.tracking.evidence import Evidence
from tests.support import FirstPose, python, rigid


@pytest.fixture(scope="module")
def tracker(world):
    env = ActiveLocEnv(world.scene.name, "sequential", observations=["collided"])
    return activeloc.Tracker(env.prior_map)


def turn_around(tracker, simulator, steps):
    for _ in range(steps):
        fix = tracker.update(simulator.step(MOVES["left"]))
        yield (
            fix,
            np.inf if fix.pose is None else activeloc.pose_error(fix.pose, simulator.true_pose)[0],
        )


@pytest.mark.parametrize(
    "change",
    [
        {},
        {"light": {"dimmest": 0.5, "brightest": 0.5}},
        {"light": {"dimmest": 0.02, "brightest": 0.02}},
        {"mount": {"pitch_deg": 3, "roll_deg": -2}},
        {"depth": {"scale": 1.02}},
        "real",
    ],
    ids=str,
)
def test_it_stops_rightly_whatever_has_changed(world, tracker, change):
    wanted, stops = Wanted.of(world.config.conditions, change), []
    for seed, pose in enumerate(world.mapping_poses[10::31][:4]):
        tracker.reset()
        simulator = Simulator(world, Pose2D.of(pose), seed, False, wanted)
        stops += [
            next((gap for fix, gap in turn_around(tracker, simulator, 16) if fix.localized), 9)
        ]
    assert np.sum(np.array(stops) < 0.05) >= 3 and not any(0.06 < gap < 9 for gap in stops)


def test_a_robot_that_is_carried_off_knows_it_and_is_found_again(world, tracker):
    places = [Pose2D.of(pose) for pose in world.mapping_poses[[12, -20, 60, 5]]]
    simulator = Simulator(world, places[0], 0, with_echo=False)
    tracker.reset()
    for place in places:
        simulator.pose2d = place
        found = list(turn_around(tracker, simulator, 12))
        assert not any(fix.localized and gap > 0.1 for fix, gap in found[2:])
        assert any(fix.localized and gap < 0.05 for fix, gap in found)


def answering(prior, pose, **options):
    localizer = FirstPose()
    localizer.pose = pose
    return activeloc.Tracker(dataclasses.replace(prior, localizer=localizer), **options)


def test_the_probability_falls_with_the_error_and_the_threshold_decides(handheld_map, recording):
    frame, pose = recording[0][2], handheld_map.world_from_recording @ recording[1][2]
    fixes = [
        answering(handheld_map, pose @ rigid((0, 0, 0), (metres, 0, 0))).update(frame)
        for metres in (0, 0.047, 0.08, 1)
    ]
    exact, near, off, far = (fix.probability for fix in fixes)
    assert exact > 0.97 > near > 0.1 > off and far < 0.01
    assert [fix.localized for fix in fixes] == [True, False, False, False]
    assert fixes[0].reasons == {} and fixes[2].reasons["probability"] == off
    figures = [each for name, each in fixes[2].reasons.items() if "translation" in name]
    assert figures and figures == pytest.approx([0.08] * len(figures), rel=0.1)
    lenient = answering(handheld_map, fixes[1].estimate.pose, stopping={"probability": near})
    assert lenient.update(frame).localized


def test_wider_success_limits_raise_the_probability(handheld_map, recording):
    pose = handheld_map.world_from_recording @ recording[1][2] @ rigid((0, 0, 0), (0.08, 0, 0))
    wide = dataclasses.replace(handheld_map, config=handheld_map.config.replace(success_m=0.25))
    assert answering(wide, pose).update(recording[0][2]).probability > 0.9


def test_the_shipped_network_is_for_this_evidence_and_needs_no_torch():
    stored = json.loads((probability.FOLDER / "config.json").read_text())
    assert tuple(stored["options"]["evidence"]) == Evidence._fields
    code = (
        "import sys; from activeloc.tracking.probability import *; "
        "usual = shipped_network()['usual'][None]; "
        "print(probabilities(usual, (0.05, 5)).item(), 'torch' in sys.modules)"
    )
    chance, has_torch = python("-c", code).stdout.split()
    assert float(chance) > 0.5 and has_torch == "False"


def test_the_calibration_curve_is_scikit_learns():
    calibration = pytest.importorskip("sklearn.calibration")
    rng = np.random.default_rng(0)
    chances = rng.random(2000) ** 2
    are_right = rng.random(2000) < 0.8 * chances
    points = curve(tally(chances[part], are_right[part]) for part in np.split(np.arange(2000), 8))
    found, said = calibration.calibration_curve(are_right, chances, n_bins=10, strategy="uniform")
    np.testing.assert_allclose(points[:, 1:].T, (said, found), atol=1e-4)
    assert expected_error(points) == pytest.approx(0.2 * chances.mean(), abs=0.02)


def test_a_retired_limit_is_refused_by_name():
    with pytest.raises(activeloc.ActiveLocError, match="max_spread"):
        activeloc.EnvConfig(stopping={"max_spread": 0.1})


@pytest.mark.slow
def test_real_recordings_are_accepted_on_their_own_maps_alone(data):
    names = {"redkitchen": 100, "rgbd_dataset_freiburg1_rpy": 1}
    splits = [activeloc.read_recording(data / "rgbd" / name).split(n) for name, n in names.items()]
    for (mapping, queries), (_, foreign) in zip(splits, reversed(splits), strict=True):
        options = {"check": False, "maps": {"spacing_m": 3, "headings": 1}}
        tracker = activeloc.Tracker(
            activeloc.PriorMap.build(mapping.frames, mapping.poses, **options)
        )
        fixes = [tracker.update(frame) for frame in queries.frames]
        errors = np.array(
            [
                activeloc.pose_error(fix.pose, pose)
                for fix, pose in zip(fixes, queries.poses, strict=True)
            ]
        )
        accepted = np.array([fix.localized for fix in fixes])
        assert accepted[(errors <= (0.05, 5)).all(axis=1)].mean() >= 0.7
        assert errors[accepted, 0].max() < 0.1
        assert not any(tracker.update(frame).localized for frame in foreign.frames[::3])


def test_the_frames_before_an_estimate_are_evidence_too(world, tracker):
    """The last frame is a mapped view either way. Only in a twin did others lead up to it."""
    here, elsewhere = (Pose2D.of(pose) for pose in world.mapping_poses[[12, -20]])
    walks = []
    for place in (here, elsewhere):
        simulator = Simulator(world, place, 0, with_echo=False)
        walks.append([(simulator.step(MOVES["left"]), simulator.true_pose) for _ in range(5)])
    (last, pose), fixes = walks[0][-1], []
    for walk in walks:
        judged = answering(tracker.prior_map, pose @ rigid((0, 0, 0), (0, 0, 50)))
        for frame, _ in walk[:-1]:
            judged.update(frame)
        judged._localizer.pose = pose
        fixes.append(judged.update(last))
    same, twin = (fix.verdict.evidence for fix in fixes)
    assert same.agreement == twin.agreement and same.recent_views == twin.recent_views > 3
    assert twin.recent_refutation > 2 > same.recent_refutation
    assert fixes[0].localized

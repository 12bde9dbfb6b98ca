import json

import numpy as np
import pytest

import activeloc
from activeloc.mapping.range_table import RangeTable
from tests.support import FirstPose, handheld_recording, python

COARSE = {"maps": {"spacing_m": 2, "headings": 2}}


def test_the_mapped_plan_is_the_true_one_where_it_is_known(world):
    prior = activeloc.PriorMap.build(
        world.mapping_frames(), world.mapping_poses, FirstPose, **COARSE
    )
    plan, truth = prior.floor_plan, world.plan
    true_cells = truth.cells(plan.centres(np.argwhere(plan.free)))
    assert truth.free[true_cells].mean() > 0.95 and (truth.clearance[true_cells] > 0).mean() > 0.99
    assert (
        0.7 * truth.area_m2 < plan.area_m2 < truth.area_m2 and not (plan.unknown & plan.free).any()
    )
    assert plan.unknown.any() and prior.config.camera_height_m == pytest.approx(1, abs=0.005)
    assert prior.model.ranges.plan is plan, "a level camera's localizer may use the plan"


def test_a_given_plan_is_kept(world):
    frames, poses = world.mapping_frames()[:24], world.mapping_poses[:24].copy()
    assert (
        activeloc.PriorMap.build(frames, poses, FirstPose, world.plan, **COARSE).floor_plan
        is world.plan
    )
    poses[:, 0, 3] += 50
    with pytest.raises(activeloc.ActiveLocError, match="plan's frame"):
        activeloc.PriorMap.build(frames, poses, FirstPose, world.plan)


def test_without_a_floor_a_map_tracks_and_says_why_it_cannot_guide(room_path, tmp_path):
    frames, poses = handheld_recording(room_path, pitch_deg=10)
    activeloc.PriorMap.build(frames, poses).save(tmp_path)
    prior = activeloc.PriorMap.load(tmp_path)
    tracker = activeloc.Tracker(prior)
    tracker.update(frames[2])
    fix = tracker.update(frames[3].with_odometry(np.linalg.solve(poses[2], poses[3])))
    assert fix.localized and activeloc.pose_error(fix.pose, poses[3])[0] < 0.01
    assert "pose_estimate" in fix.observation and "camera_map" not in fix.observation
    for needs_a_plan in (
        lambda: tracker.briefing,
        lambda: prior.floor_plan,
        lambda: activeloc.Tracker(prior, observations=["camera_map"]),
    ):
        with pytest.raises(activeloc.ActiveLocError, match=r"needs a floor plan.*show no floor"):
            needs_a_plan()


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda frames, poses: ([], poses[:0]), "needs frames"),
        (lambda frames, poses: (frames[:2], poses[:2]), "at least 4 frames"),
        (lambda frames, poses: (frames, poses[1:]), "a pose for each"),
        (lambda frames, poses: (frames, poses[:, :3]), "4×4"),
        (lambda frames, poses: (frames, poses[::-1]), "poses"),
        (lambda frames, poses: (frames, poses @ np.diag([1, -1, -1, 1])), "poses"),
        (lambda frames, poses: ([each.without("depth") for each in frames], poses), "no depth"),
        (lambda frames, poses: ([each.rgb for each in frames], poses), "Frame"),
    ],
)
def test_bad_mapping_input(recording, spoil, message):
    with pytest.raises(activeloc.ActiveLocError, match=message):
        activeloc.PriorMap.build(*spoil(*recording))


@pytest.fixture
def saved(handheld_map, tmp_path):
    handheld_map.save(tmp_path / "map")
    return tmp_path / "map"


def test_every_damaged_file_is_noticed(saved):
    files = [path for path in saved.rglob("[!.]*") if path.is_file()]
    for path in files:
        content = path.read_bytes()
        path.write_bytes(content[: len(content) // 2])
        with pytest.raises(activeloc.ActiveLocError, match=r"damaged|Cannot read"):
            activeloc.PriorMap.load(saved)
        path.write_bytes(content)
    assert len(files) > 8 and activeloc.PriorMap.load(saved).has_floor_plan


def test_a_newer_map_is_neither_read_nor_replaced(saved, handheld_map):
    newer = json.dumps(json.loads((saved / "map.json").read_text()) | {"version": 99})
    (saved / "map.json").write_text(newer)
    for use in (activeloc.PriorMap.load, handheld_map.save):
        with pytest.raises(activeloc.ActiveLocError, match="Upgrade"):
            use(saved)
    assert (saved / "map.json").read_text() == newer


def test_a_kill_at_any_point_of_a_save_leaves_the_old_map_or_the_new(saved, room_path, tmp_path):
    activeloc.PriorMap.build(*handheld_recording(room_path, 6), "forest", **COARSE).save(
        tmp_path / "new"
    )
    (saved / "notes.txt").write_text("mine")
    script = """
import os, shutil, sys, activeloc
new, seen = activeloc.PriorMap.load("new"), set()
for last in range(1, 200):
    target = shutil.copytree("map", f"map{last}")
    if os.fork() == 0:
        events = iter(range(last))
        def die(event, _):
            if event in ("os.rename", "os.remove") and next(events, None) is None:
                os._exit(9)
        sys.addaudithook(die)
        new.save(target)
        os._exit(0)
    status = os.wait()[1]
    seen.add(activeloc.PriorMap.load(target).localizer_name)
    assert os.path.exists(f"{target}/notes.txt")
    shutil.rmtree(target)
    if status == 0:
        break
print(sorted(seen), status)
"""
    result = python("-c", script, cwd=tmp_path)
    assert result.stdout.strip() == "['forest', 'sequential'] 0", result.stderr


def test_a_saved_map_names_no_code_to_import(recording, tmp_path):
    name = "activeloc.localizers.forest:Forest"
    activeloc.PriorMap.build(*recording, name, **COARSE).save(tmp_path)
    with pytest.raises(activeloc.ActiveLocError, match="localizer of your own"):
        activeloc.PriorMap.load(tmp_path)
    assert (
        activeloc.Tracker(activeloc.PriorMap.load(tmp_path, name)).update(recording[0][0]).localized
    )
    with pytest.raises(activeloc.ActiveLocError, match="needs save and load"):
        activeloc.PriorMap.build(*recording, FirstPose, **COARSE).save(tmp_path)


@pytest.mark.slow
def test_a_real_map_tracks_in_a_process_without_the_simulator(data, tmp_path):
    mapping, _ = activeloc.read_recording(data / "rgbd/redkitchen").split()
    activeloc.PriorMap.build(mapping.frames, mapping.poses).save(tmp_path)
    script = """
import sys, activeloc
_, queries = activeloc.read_recording(sys.argv[1]).split()
tracker = activeloc.Tracker(activeloc.PriorMap.load(sys.argv[2]))
agent = activeloc.make_agent("planner")
agent.reset(tracker.briefing)
fixes = [tracker.update(frame) for frame in queries.frames]
errors = [activeloc.pose_error(fix.pose, pose) for fix, pose in zip(fixes, queries.poses)]
assert agent.act(fixes[-1].observation) in range(3)
assert not {"activeloc.sim", "activeloc.envs", "torch"} & sys.modules.keys()
print(sum(metres <= 0.05 and degrees <= 5 for metres, degrees in errors))
print(sum(fix.localized for fix in fixes), max(errors)[0])
"""
    result = python("-c", script, data / "rgbd/redkitchen", tmp_path)
    assert result.returncode == 0, result.stderr
    right, localized, worst_m = map(float, result.stdout.split())
    assert right >= 94 and localized >= 70 and worst_m < 0.1


def test_a_large_map_tries_no_more_views_and_still_uses_its_plan(recording, monkeypatch):
    searches = []
    search = RangeTable.search
    monkeypatch.setattr("activeloc.tracking.prior_map._LARGE_M2", 1.0)
    monkeypatch.setattr(RangeTable, "search", lambda *given: searches.append(1) or search(*given))
    frames, poses = (each[::2] for each in recording)
    prior = activeloc.PriorMap.build(frames, poses, camera_height_m=1.4, maps={"headings": 4})
    assert prior.config.maps.spacing_m == pytest.approx(0.4 * prior.floor_plan.area_m2**0.5, 0.01)
    assert prior.uncertainty.by_view.min() == 0 and not searches
    activeloc.Tracker(prior).update(frames[0])
    assert searches

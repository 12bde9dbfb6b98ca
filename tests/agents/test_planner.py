import heapq
import math

import numpy as np
import pytest
import trimesh

import activeloc
from activeloc.agents.search import Search
from activeloc.agents.surroundings import Surroundings
from activeloc.benchmark.play import play_episode
from activeloc.envs.env import ActiveLocEnv
from activeloc.geometry.planar import Pose2D
from activeloc.mapping.scan import BEAMS, BEARINGS, Scan
from activeloc.tracking.config import TrackerConfig
from tests.support import box


@pytest.fixture(scope="module")
def two_rooms(tmp_path_factory):
    """The western room is mapped from where the door is out of view. The other has a counter."""
    pieces = [
        ((0, 0, 0), (5.9, 3.4, 2.5)),
        ((2.4, 0, 0), (2.6, 2.3, 2.5)),
        ((0.3, 0.3, 0), (1.1, 0.9, 0.8)),
        ((0.4, 2.8, 0), (1.2, 3.3, 1.2)),
        ((3.8, 1.2, 0), (4.1, 3.4, 1.4)),
    ]
    path = tmp_path_factory.mktemp("scenes") / "rooms.glb"
    trimesh.Scene([box(*piece, seed) for seed, piece in enumerate(pieces)]).export(path)
    poses = [activeloc.level_pose(x, 1.4, 1, yaw) for x in (1.2, 1.9) for yaw in np.arange(9) * 0.7]
    return {"scene": path, "up": "z", "scale": 1, "mapping_poses": poses, "localizer": "sequential"}


def planner_env(two_rooms, **options):
    observations = activeloc.make_agent("planner").observations
    return ActiveLocEnv(**two_rooms, observations=observations, **options)


@pytest.mark.parametrize("plan", ["mapped", "walls"])
def test_it_finds_its_way_out_of_an_unmapped_room(two_rooms, plan):
    env, agent = planner_env(two_rooms, floor_plan=plan), activeloc.make_agent("planner")
    for yaw in (0, 2.5):
        outcome = play_episode(env, agent, {"pose": (5.1, 2.6, yaw), "noise_seed": 0})
        assert outcome.stopped and outcome.success and outcome.collisions <= 2
        assert min(y for _, y in outcome.path) < 1.2, "it went round the counter"


def test_it_looks_down_at_what_it_hit_and_up_again(two_rooms):
    actions = ("look_down", "look_up", "forward", "left", "right")
    env, agent = planner_env(two_rooms, actions=actions), activeloc.make_agent("planner")
    observation, _ = env.reset(options={"pose": (5.1, 2.6, 0)})
    agent.reset(env.briefing)
    observation["collided"][0], pitches = 1, []
    for _ in range(5):
        observation, *_ = env.step(agent.act(observation))
        pitches.append(round(math.degrees(observation["pitch"].item())))
    assert pitches == [-15, -30, -15, 0, 0]


def wall_ahead(metres, height_m=1.0):
    ranges = np.float32(metres / np.cos(BEARINGS))
    return Scan(ranges, np.full(BEAMS, height_m), ranges, np.ones(BEAMS), 2.0)


@pytest.mark.parametrize(("height_m", "is_kept"), [(1.0, False), (0.3, True)])
def test_a_person_who_left_is_forgotten_and_a_stool_below_the_view_is_not(height_m, is_kept):
    around = Surroundings(TrackerConfig())
    around.update(np.zeros(3), wall_ahead(1.6, height_m), False)
    around.update(np.array([1.0, 0, 0]), wall_ahead(4.5), False)
    ahead = around.tolls()[80, 80:]  # Along the middle row. The sides have left the view.
    assert (ahead.max() > 10) == is_kept


def test_the_nearest_views_cost_what_a_plain_search_finds():
    config = TrackerConfig(motion={"turn_deg": 90, "forward_m": 0.4})
    around = Surroundings(config)
    around.update(np.zeros(3), wall_ahead(0.8), False)
    costs, waiting = {}, [(0, 0, 0, 0)]
    while waiting:
        cost, x, y, heading = heapq.heappop(waiting)
        if cost > 9 or (x, y, heading) in costs or (x == 2 and abs(y) <= 1):
            continue
        costs[x, y, heading] = cost
        ahead = x + (1, 0, -1, 0)[heading], y + (0, 1, 0, -1)[heading], heading
        for state in (ahead, (x, y, (heading + 1) % 4), (x, y, (heading - 1) % 4)):
            heapq.heappush(waiting, (cost + 1, *state))
    views, steps, _ = Search(around, config.motion).views()
    states = np.rint(views / (0.4, 0.4, np.pi / 2)).astype(int)
    dearest_first = zip(states[::-1], steps[::-1], strict=True)
    found = {(x, y, turn % 4): cost for (x, y, turn), cost in dearest_first}
    assert {state: found[state] for state in costs if state != (0, 0, 0)} == pytest.approx(
        {state: cost for state, cost in costs.items() if cost}
    )


def test_between_look_alikes_it_turns_to_where_they_differ(two_rooms):
    """Facing south, both places have the same wall before them. To the east only one has too."""
    env, agent = planner_env(two_rooms), activeloc.make_agent("planner")
    agent.reset(env.briefing)
    agent._around.update(np.zeros(3), wall_ahead(0.7), False)
    rivals = [(0.5, Pose2D(x, 0.7, -math.pi / 2)) for x in (1.8, 3.6)]
    views = np.array([(0, 0, turn) for turn in (0.5, math.pi / 2)])
    same_side, east = agent._differences(views, rivals)
    assert east > same_side
    assert not agent._differences(views, [rivals[0]] * 2).any()
    search = Search(agent._around, env.config.motion)
    assert agent._best_view(search, rivals) != activeloc.Action.FORWARD

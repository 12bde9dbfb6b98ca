import copy
import gc
import pickle
import weakref

import gymnasium as gym
import numpy as np
import pytest

import activeloc
from activeloc.envs.config import StreamConfig
from activeloc.envs.env import ActiveLocEnv
from activeloc.envs.scene_pool import ScenePool
from activeloc.scenes.generated.families import parse_name
from tests.support import FirstPose, box

CHEAP = {"localizer": FirstPose, "observations": ["collided"], "up": "z", "scale": 1}
CHEAP |= {"mapping": {"headings": 2, "spacing_m": 2, "voxel_m": 0.1}, "resolution": (32, 24)}
ALIVE = weakref.WeakSet()


class Prepared:
    """Stands for a scene where only the pool's bookkeeping is tested."""

    def __init__(self, name):
        self.name = name
        ALIVE.add(self)


def names_drawn(pool, count, seed=0):
    rng = np.random.default_rng(seed)
    return [pool.get(pool.draw(rng)).name for _ in range(count)]


def test_an_endless_stream_keeps_few_scenes_and_none_of_the_tests():
    pool = ScenePool(["homes", "buildings"], StreamConfig(scenes=3, episodes=4), Prepared)
    names = names_drawn(pool, 1200)
    gc.collect()
    assert len(ALIVE) <= 3 + 2 + 1 and len(set(names)) > 280
    families, numbers = zip(*map(parse_name, names), strict=True)
    assert set(families) == {"home", "building"} and min(numbers) > 1019
    pool.restart()
    assert names_drawn(pool, 1200) == names
    other = ScenePool(["homes"], StreamConfig(seed=1), Prepared)
    assert not set(names_drawn(other, 100)) & set(names)


def test_copies_share_each_scene_and_a_long_list_is_gone_through():
    made, names = [], [f"home:{number}" for number in range(50)]

    def prepare(name):
        made.append(name)
        return Prepared(name)

    pool = ScenePool(names, StreamConfig(), prepare)
    assert len(made) == 1
    pools, seen = [pool, copy.deepcopy(pool)], set()
    for turn in range(800):
        seen |= {*names_drawn(pools[0], 1, turn), *names_drawn(pools[1], 1, 999 + turn)}
    assert len(made) == len(set(made)) and len(seen) > 44
    assert pool.find(17)[1].name == pool.find("home:17")[1].name == "home:17"


@pytest.fixture(scope="module")
def rooms(tmp_path_factory):
    folder = tmp_path_factory.mktemp("rooms")
    for number in range(41):
        box((0, 0, 0), (2 + number / 50, 2, 2.5)).export(folder / f"{number}.ply")
    return [folder / f"{number}.ply" for number in range(41)]


def test_envs_on_a_stream_agree_and_let_old_scenes_go(rooms):
    options = CHEAP | {"scene": rooms, "stream": {"scenes": 2, "episodes": 2}, "max_steps": 1}
    envs, single = gym.make_vec("ActiveLoc-v0", num_envs=2, **options), ActiveLocEnv(**options)
    infos = [envs.reset(seed=5)[1]] + [envs.step(np.ones(2, int))[-1] for _ in range(14)]
    expected, first_world = [single.reset(seed=6)[1]], weakref.ref(single.world)
    twin = pickle.loads(pickle.dumps(single))
    assert twin.reset()[1]["scene"] == infos[2]["scene"][1]
    expected += [single.reset()[1] for _ in range(7)]
    for info, own in zip(infos[::2], expected, strict=True):
        assert info["scene"][1] == own["scene"]
        np.testing.assert_array_equal(info["true_pose"][1], own["true_pose"])
    assert single.world.scene.name == str(rooms[expected[-1]["scene"]])
    del twin
    gc.collect()
    assert first_world() is None


def test_reset_names_any_scene(rooms):
    env = ActiveLocEnv(rooms[0], **CHEAP)
    assert env.reset(options={"scene": rooms[1]})[1]["scene"] == -1
    assert env.world.scene.name == str(rooms[1]) and env.step(1)[-1]["steps"] == 1
    assert env.reset()[1]["scene"] == 0
    for wanted, message in (("gone.glb", "no scene file"), ("homes", "endless"), (1, "below 1")):
        with pytest.raises(activeloc.ActiveLocError, match=message):
            env.reset(options={"scene": wanted})


def test_a_missing_file_in_a_long_list_is_named_at_once(rooms):
    with pytest.raises(activeloc.ActiveLocError, match=r"gone\.glb"):
        ActiveLocEnv([*rooms, "gone.glb"], **CHEAP)

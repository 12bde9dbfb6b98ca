import shutil

import gymnasium as gym
import numpy as np
import pytest

import activeloc
from activeloc.benchmark import figures, report, tasks
from tests.support import HOME, FirstPose

HOSTILE = "</script><img src=x onerror=alert(1)>$\\bad$"


@pytest.fixture(scope="module")
def run(episodes, tmp_path_factory):
    out, localizers = tmp_path_factory.mktemp("report"), {"ours": "sequential", HOSTILE: FirstPose}
    return activeloc.run_benchmark(episodes.first(1), localizers, "random", 3, out, workers=1), out


def test_a_browser_steps_through_what_a_replay_gives(run):
    playwright = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium")):
        pytest.skip("There is no chromium")
    (results, out), problems = run, []
    steps = list(activeloc.replay(results, 4))
    with playwright.sync_playwright() as driver:
        page = driver.chromium.launch(executable_path=chromium).new_page(offline=True)
        for event in ("pageerror", "dialog", "console", "requestfailed"):
            page.on(event, lambda problem: problems.append(problem))
        page.goto((out / "report.html").as_uri())
        page.select_option("#method", label=f"{HOSTILE} + random")
        page.select_option("#episode", "4")
        playwright.expect(page.locator("#command")).to_have_text("activeloc replay FOLDER 4")
        pictures = set()
        for number, step in enumerate(steps):
            assert page.inner_text("#number") == f"{number} of {len(steps) - 1}"
            assert page.inner_text("#error") == f"{100 * step.info['position_error']:.0f} cm"
            shown = float(page.inner_text("#probability").removesuffix("%")) / 100
            assert shown == pytest.approx(step.fix.probability, abs=1e-3)
            reasons = page.inner_text("#reasons")
            assert all(name in reasons for name in step.fix.reasons.keys() - {"probability"})
            pictures.add(page.evaluate("document.getElementById('plan').toDataURL()"))
            page.press("#step", "ArrowRight")
    assert len(pictures) == len(steps) > 3 and not problems


def test_a_report_keeps_to_its_size_with_the_failures_of_each_method(run):
    def numbered(episodes):
        return [each.model_copy(update={"index": index}) for index, each in enumerate(episodes)]

    right = run[0].methods[0].episodes[0][0]
    ending = {"success": True, "stopped": True, "story": "x" * 1000}
    right = right.model_copy(update={"own": right.own.model_copy(update=ending)})
    wrong = right.model_copy(update={"own": right.own.model_copy(update={"success": False})})
    methods = [
        method.model_copy(update={"episodes": [numbered(episodes)], "maps": [None]})
        for method, episodes in zip(
            run[0].methods, ([right, right, right, wrong], [wrong] * 4), strict=True
        )
    ]
    shown = report._viewer_data(run[0].model_copy(update={"methods": methods}), 4500)
    assert [[each[2] for each in own["episodes"]] for own in shown["methods"]] == [[3, 0], [0, 1]]


@pytest.mark.parametrize("name", ["success", "paths", "uncertainty"])
def test_figures_are_vectors_with_their_scales(run, name):
    pdf, svg = ((run[1] / f"figures/{name}.{kind}").read_bytes() for kind in ("pdf", "svg"))
    assert pdf.startswith(b"%PDF") and b"/Type3" not in pdf
    labels = [b"Right stops, %"] if name == "success" else [b"Views expected to fail, %", b" m -->"]
    assert all(label in svg for label in labels)


def test_a_map_tells_rooms_that_were_never_mapped_from_walls_and_failures():
    scene_map = tasks.SceneMap(extent=(0, 4, 0, 1), percent=[[-100, -50, 0, 100]])
    colors = figures.colors_of(scene_map)[0].astype(int)
    gaps = np.abs(colors[:, None] - colors).sum(axis=2)
    assert gaps[np.triu_indices(4, 1)].min() > 100


def test_a_large_buildings_map_is_cut_to_the_building(world):
    maps = {"window_m": 4, "spacing_m": 3}
    prior = gym.make("ActiveLoc-v0", scene=HOME, maps=maps).unwrapped.prior_map
    scene_map, plan = tasks._map_of(prior), prior.floor_plan
    (left, right, bottom, _), percent = scene_map.extent, np.array(scene_map.percent)
    free = plan.centres(np.argwhere(plan.free))
    columns, rows = ((free - (left, bottom)) / (right - left) * len(percent)).astype(int).T
    assert prior.uncertainty.window.moves and right - left < np.ptp(free, axis=0).max() + 1.5
    assert (percent[rows, columns] >= 0).mean() > 0.97

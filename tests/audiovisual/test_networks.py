import dataclasses

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import activeloc
from tests.support import box

torch = pytest.importorskip("torch")

from activeloc.audio.config import EchoConfig
from activeloc.audiovisual import loop, networks, objectives
from activeloc.audiovisual.gates import ExpertPoses
from activeloc.audiovisual.muon import orthogonal
from activeloc.audiovisual.sizes import SIZES, Phase
from activeloc.audiovisual.views import Views, surround_depth
from activeloc.audiovisual.weights import ARCHITECTURES, new_network
from activeloc.benchmark.grids import grid_poses, record_views, world_of
from activeloc.core.tensors import weights_of

PAPER, ECHO = SIZES["paper"], EchoConfig()


@pytest.fixture(scope="module")
def views(room_path):
    """Two pairs of near views, far from each other."""
    places = (1.5, 1.3, 0), (1.8, 1.4, 0.2), (2.6, 2.4, 3), (2.3, 2.5, 2.9)
    poses = np.array([activeloc.level_pose(x, y, 1, yaw) for x, y, yaw in places])
    return record_views(world_of(room_path), poses, ("image", "echo", "surround"), PAPER.face_side)


def lesson_and_shape(name, network, views):
    if isinstance(network, networks.SurroundDepth):
        return objectives.surround_objective(network, views), (6, 128, 128)
    if isinstance(network, networks.Gate):
        inputs, choices = (12, 4) if name == "pose-gate" else (6, 2)
        evidence = np.random.default_rng(0).normal(size=(4, inputs))
        return objectives.gate_objective(
            network, evidence, np.eye(choices)[np.arange(4) % choices]
        ), (choices,)
    if isinstance(network, networks.EchoMatcher):
        return objectives.matcher_objective(network, views, views[[1, 0, 3, 2]]), (120,)
    if name.endswith("relative"):
        objective = objectives.relative_objective(network, views)
        return dataclasses.replace(objective, draw=loop.shuffled(views.pairs(0.5))), (4, 4)
    if isinstance(network, networks.PoseRegressor):
        return objectives.absolute_objective(network, views), (4, 4)
    length = {"echo-descriptor": 128, "netvlad": 64 * 512, "gem": 512}[name]
    return objectives.descriptor_objective(network, views, 0.5, 20), (length,)


@pytest.mark.parametrize(
    "name",
    [
        pytest.param(name, marks=[pytest.mark.slow] * (name in ("surround", "echonet")))
        for name in ARCHITECTURES
        if name != "resnet-phase"
    ],
)
def test_each_paper_network_has_its_shape_and_fits_a_small_batch(views, name):
    network = new_network(name, PAPER, ECHO)
    is_decoder = isinstance(network, networks.SurroundDepth)
    objective, shape = lesson_and_shape(name, network, views[::2] if is_decoder else views)
    losses = []

    def noted(batch, features_of):
        losses.append(objective.loss(batch, features_of))
        return losses[-1]

    steps, rate = (8, 3e-3) if is_decoder else (15, 1e-3 if name in ("netvlad", "gem") else 2e-4)
    # The encoder is the same in all of them, so one trains it and the others keep it frozen.
    phase = Phase(steps, rate, objective.count, ("echo",) * (name == "surround"))
    loop.train(
        network,
        loop.Objective(objective.views, objective.count, objective.draw, noted),
        [phase],
        name,
    )
    assert min(losses[-3:]) < 0.7 * losses[0]
    features = network.features(views[:1].columns)
    if isinstance(network, networks.Gate):
        features = torch.zeros(1, 12)
    answer = network(*[features] * (1 + name.endswith("relative")))
    assert (answer[1] if name == "echo-matcher" else answer).shape == (1, *shape)


def test_the_paper_encoder_is_as_stated(views):
    network = new_network("surround", PAPER, ECHO).eval()
    encoder = network.trunks["echo"]
    spectra = encoder.prepare(views.echo[:1])
    assert spectra.shape == (1, 3, 257, 166) and encoder.body(spectra).shape == (1, 32, 9, 6)
    assert network.faces(encoder(spectra)).shape == (1, 6 * 512)
    convolutions = [
        each for each in network.decoders.modules() if isinstance(each, torch.nn.Conv2d)
    ]
    assert [each.out_channels for each in convolutions] == [512, 256, 128, 64, 32, 16, 1]
    # ResNet-18 has 11,689,512 parameters, 513,000 of them in its classifier.
    assert sum(each.numel() for each in encoder.body[0].parameters()) == 11_689_512 - 513_000


def test_rotations_agree_with_scipy():
    turns = Rotation.random(20, 0)
    columns = (turns.as_matrix()[:, :, :2] @ np.array([[2, 1], [0, 3]])).transpose(0, 2, 1)
    for numbers in (columns.reshape(-1, 6), 5 * np.roll(turns.as_quat(), 1, axis=1)):
        matrices = networks._rotations(torch.tensor(numbers, dtype=torch.float32))
        np.testing.assert_allclose(matrices, turns.as_matrix(), atol=1e-5)


def test_the_cube_map_of_a_box(tmp_path):
    box((0, 0, 0), (5, 4, 2.5)).export(tmp_path / "box.ply")
    scene = activeloc.load_scene(tmp_path / "box.ply", up="z")
    faces = surround_depth(scene, activeloc.level_pose(2, 1.2, 1, np.pi / 2), 9)
    np.testing.assert_allclose(faces[:, 4, 4], (2.8, 2, 1.2, 3, 1.5, 1), atol=1e-4)


def test_a_split_by_place_keeps_a_places_headings_together(room_path):
    poses = grid_poses(world_of(room_path))
    views = Views(poses, np.zeros(len(poses)))
    is_held = views.held_out()
    gaps = np.linalg.norm(views[is_held].positions[:, None] - views[~is_held].positions, axis=2)
    assert gaps.min() == pytest.approx(0.5) and is_held.mean() == pytest.approx(0.2, abs=0.04)
    twice = Views.joined([views, views.replace(scenes=views.scenes + 1)])
    assert len(twice.pairs(0.6)) == 2 * len(views.pairs(0.6)) > 0


def test_an_interrupted_training_ends_as_an_unbroken_one(views, tmp_path):
    def run(checkpoint, stop_at=None):
        network, calls = new_network("echo-descriptor", SIZES["small"], ECHO), []
        objective = objectives.descriptor_objective(network, views, 0.5, 20)

        def loss(*arguments):
            calls.append(1)
            if len(calls) == stop_at:
                raise KeyboardInterrupt
            return objective.loss(*arguments)

        phases = [Phase(2, 1e-3, 4), Phase(3, 1e-3, 4, ("echo",))]
        loop.train(
            network, loop.Objective(views, 4, objective.draw, loss), phases, "", 0, checkpoint
        )
        return weights_of(network), len(calls)

    with pytest.raises(KeyboardInterrupt):
        run(tmp_path, stop_at=4)
    (resumed, calls), (unbroken, _) = run(tmp_path), run(None)
    assert calls == 2
    np.testing.assert_equal(resumed, unbroken)


def test_training_stops_when_validation_does_not_improve_and_keeps_the_best():
    gate = new_network("pose-gate", SIZES["small"], ECHO)
    evidence = np.random.default_rng(0).normal(size=(64, 15))
    taught, opposite = (
        objectives.gate_objective(gate, evidence, sign * evidence[:, :4]) for sign in (1, -1)
    )
    curve = loop.train(gate, taught, [Phase(30, 1e-2, 64)], "", validation=opposite)
    losses = [each.validation for each in curve]
    assert len(curve) < 15 and losses[-1] > min(losses)
    assert opposite.loss(np.arange(64), None).item() == pytest.approx(min(losses), abs=0.03)


def test_a_steady_phase_ends_when_level_and_keeps_its_best_mean(tmp_path):
    evidence = np.random.default_rng(0).normal(size=(512, 15))

    def run():
        gate = new_network("pose-gate", SIZES["small"], ECHO)
        taught, held = (
            objectives.gate_objective(gate, own, own[:, :4]) for own in np.split(evidence, 2)
        )
        phase = Phase(100, 1e-2, 64, is_steady=True)
        curve = loop.train(gate, taught, [phase], "", 0, tmp_path, held)
        return [each.validation for each in curve], held.loss(np.arange(256), None).item()

    losses, kept = run()
    assert 5 < len(losses) < 100 and min(losses) < 0.9 * losses[0]
    assert min(losses[-3:]) > 0.995 * min(losses[:-3])
    assert kept == pytest.approx(min(losses), rel=0.01)  # The best mean, and not the last step's.
    assert run() == (losses, kept)  # From the checkpoint.


def test_muon_evens_out_singular_values():
    matrix = torch.tensor(np.random.default_rng(0).normal(size=(48, 20)) * np.linspace(1, 9, 20))
    left, _, right = torch.linalg.svd(matrix.float(), full_matrices=False)
    core = left.T @ orthogonal(matrix.float()) @ right.T
    np.testing.assert_allclose(core, np.eye(20), atol=0.35)


def test_the_matcher_trains_on_echoes_that_sound_alike_and_validates_on_all():
    rng, kinds = np.random.default_rng(0), np.arange(120) % 20
    envelopes = rng.normal(size=(20, 14, 160))[kinds] + 0.01 * rng.normal(size=(120, 14, 160))
    views = Views(np.tile(np.eye(4), (120, 1, 1)), np.zeros(120), envelope=envelopes)
    matcher = new_network("echo-matcher", SIZES["standard"], ECHO).train()
    objective = objectives.matcher_objective(matcher, views, views)
    heard, predicted = next(objective.draw(24, rng))[0].T
    assert matcher.training and (predicted == heard + 120).all()
    assert len(set(heard)) >= 6 and len(set(kinds[heard])) <= 2
    matcher.eval()
    assert [each.shape for each in objective.draw(24, rng)] == [(1, 120, 2)]


def test_where_matching_fails_the_pose_gate_keeps_the_echos_pose():
    heard, seen = np.tile(np.eye(4), (2, 2, 1, 1))
    heard[:, 0, 3], seen[1, 1, 3] = 0.5, 1

    def always_the_image(evidence):
        return torch.eye(4)[[3, 3]]

    gated = ExpertPoses(heard, seen, np.zeros((2, 17))).gated(always_the_image)
    np.testing.assert_equal(gated, [heard[0], seen[1]])


def test_mirrored_envelopes_are_those_of_swapped_ears(views):
    encoder = new_network("echo-matcher", SIZES["standard"], ECHO).trunks["echo"]
    own, swapped = (encoder.readings({"echo": each}) for each in (views.echo, views.echo[:, ::-1]))
    np.testing.assert_allclose(encoder.mirrored(own).cpu(), swapped.cpu(), atol=0.01)

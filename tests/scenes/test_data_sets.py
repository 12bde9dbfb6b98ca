"""The data sets are gated, so these files are written here, in each one's layout."""

import io
import json
import shutil
import subprocess
import sys

import gymnasium as gym
import numpy as np
import pytest
import trimesh
from PIL import Image
from scipy.spatial.transform import Rotation

import activeloc
from activeloc.audio.config import EchoConfig
from activeloc.audio.materials import assign_materials
from activeloc.scenes.floor_plan import floor_plan_of
from tests.support import box, edit_glb, furnished_room, write_quad_ply

CAMERA = activeloc.Camera.centred(80, 60)
POSE = activeloc.level_pose(2, 2, 1, -2)
Y_UP = trimesh.transformations.rotation_matrix(-np.pi / 2, (1, 0, 0))


def assert_is_the_room(scene, room_path, colours=True):
    (rgb, depth), (clean_rgb, clean_depth) = (
        activeloc.make_renderer(each, CAMERA).render(POSE) for each in (scene, room_path)
    )
    assert np.mean(abs(depth - clean_depth) < 2e-3) > 0.99
    assert not colours or abs(rgb - clean_rgb.astype(int)).mean() < 4


def quad_room():
    """Vertices, quads, and for each quad the number of its box."""
    boxes = [mesh.bounds for mesh in furnished_room().dump()]
    vertices = np.vstack(
        [
            np.array([[each[i][0], each[j][1], each[k][2]] for i, j, k in np.ndindex(2, 2, 2)])
            for each in boxes
        ]
    )
    sides = np.array(
        [(0, 1, 3, 2), (4, 6, 7, 5), (0, 4, 5, 1), (2, 3, 7, 6), (0, 2, 6, 4), (1, 5, 7, 3)]
    )
    return (
        vertices,
        np.vstack([sides + 8 * k for k in range(len(boxes))]),
        np.repeat(range(len(boxes)), 6),
    )


def test_replica(tmp_path, room_path):
    vertices, quads, objects = quad_room()
    colors = (40 * vertices + 20).astype(np.uint8)
    (tmp_path / "habitat").mkdir()
    write_quad_ply(tmp_path / "mesh.ply", vertices, colors, quads)
    write_quad_ply(tmp_path / "habitat/mesh_semantic.ply", vertices, colors, quads, objects)
    classes = [
        {"id": 0, "class_name": "wall"},
        {"id": 1, "class_name": "sofa"},
        {"id": 2, "class_name": "sofa"},
    ]
    (tmp_path / "habitat/info_semantic.json").write_text(json.dumps({"objects": classes}))
    plain, labelled = map(activeloc.load_scene, (tmp_path, tmp_path / "habitat/mesh_semantic.ply"))
    for scene in (plain, labelled):
        assert_is_the_room(scene, room_path, colours=False)
        rgb, depth = activeloc.make_renderer(scene, CAMERA).render(POSE)
        points = CAMERA.unproject(depth) @ POSE[:3, :3].T + POSE[:3, 3]
        assert abs(rgb - (40 * points + 20)).max() < 2
    sofa = labelled.parts()[labelled.part_names.index("sofa")]
    assert len(sofa.faces) == 24 and sofa.vertices[:, 2].max() == pytest.approx(0.8)
    assert len(set(assign_materials(labelled, EchoConfig()).names)) == 3


@pytest.mark.parametrize(
    "name", ["17DRP5sb8fy.glb", "17DRP5sb8fy.obj", "Allensville.glb", "mesh_z_up.obj"]
)
def test_matterport_and_gibson_are_z_up(tmp_path, room_path, name):
    furnished_room().export(tmp_path / name)
    assert_is_the_room(activeloc.load_scene(tmp_path / name), room_path)


def test_a_z_up_house_of_two_storeys(tmp_path, home):
    above = home.vertices + np.array((0, 0, home.vertices[:, 2].max() + 0.2))
    faces = np.vstack([home.faces, home.faces + len(above)])
    trimesh.Trimesh(np.vstack([home.vertices, above]), faces, process=False).export(
        tmp_path / "two.glb"
    )
    scene = activeloc.load_scene(tmp_path / "two.glb")
    np.testing.assert_array_equal(scene.world_from_file, np.eye(4))
    assert len(floor_plan_of(scene).storeys) == 2


def test_scannet_has_holes_and_no_ceiling(tmp_path, room_path):
    mesh = furnished_room().to_mesh().subdivide_to_size(0.2)
    is_kept = (mesh.triangles_center[:, 2] < 2) & (
        np.random.default_rng(0).random(len(mesh.faces)) > 0.03
    )
    colors = (40 * mesh.vertices).astype(np.uint8)
    trimesh.Trimesh(mesh.vertices, mesh.faces[is_kept], vertex_colors=colors).export(
        tmp_path / "scene0000_00_vh_clean_2.ply"
    )
    areas = [floor_plan_of(activeloc.load_scene(path)).area_m2 for path in (tmp_path, room_path)]
    assert areas[0] == pytest.approx(areas[1], rel=0.05)


def as_basis(document, encode):
    """Moves every texture into the extension that HM3D uses."""
    for texture in document["textures"]:
        texture["extensions"] = {"GOOGLE_texture_basis": {"source": texture.pop("source")}}
    for number, image in enumerate(document["images"]):
        image.clear()
        image.update(uri=encode(number), mimeType="image/x-basis")
    document["extensionsRequired"] = document["extensionsUsed"] = ["GOOGLE_texture_basis"]


def test_hm3d_without_habitat_names_the_remedy(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "magnum", None)
    edit_glb(
        furnished_room(),
        tmp_path / "a.basis.glb",
        lambda doc: as_basis(doc, lambda _: "data:;base64,c0I="),
    )
    with pytest.raises(activeloc.ActiveLocError, match=r"Basis.*habitat-sim.*glb-v0\.2"):
        activeloc.load_scene(tmp_path / "a.basis.glb")


def test_hm3d_with_habitat(tmp_path, room_path):
    pytest.importorskip("habitat_sim")
    converter = shutil.which("magnum-imageconverter") or pytest.skip(
        "It takes magnum-imageconverter to write Basis files"
    )
    images = [mesh.visual.material.baseColorTexture for mesh in furnished_room().dump()]

    def encode(number):
        images[number].save(tmp_path / "plain.png")
        subprocess.run(
            [converter, tmp_path / "plain.png", tmp_path / f"{number}.basis", "-c", "uastc"],
            check=True,
        )
        return f"{number}.basis"

    edit_glb(
        furnished_room(), tmp_path / "a.basis.glb", lambda document: as_basis(document, encode)
    )
    assert_is_the_room(activeloc.load_scene(tmp_path / "a.basis.glb"), room_path)


FRIDGE = """<robot name="fridge">
<link name="root"/>
<link name="body">
  <visual><origin xyz="0 -1 0"/><geometry><mesh filename="body.glb"/></geometry></visual>
</link>
<joint name="fix" type="fixed">
  <parent link="root"/><child link="body"/><origin xyz="0 1 0" rpy="0 0 0"/>
</joint>
</robot>"""


@pytest.fixture
def replica_cad(tmp_path):
    """The room again: its shell is the stage, two boxes are objects and one is a URDF."""
    shell, *pieces = (mesh.apply_transform(Y_UP) for mesh in furnished_room().dump())
    turn = Rotation.from_euler("y", 40, degrees=True)
    unturn = trimesh.transformations.rotation_matrix(np.radians(-40), (0, 1, 0))
    wxyz, centres = (
        np.roll(turn.as_quat(), 1).tolist(),
        [piece.bounds.mean(axis=0) for piece in pieces],
    )
    for piece, centre in zip(pieces, centres, strict=True):
        piece.apply_translation(-centre).apply_transform(unturn)
    pieces[0].apply_translation((3, 2, 1))  # Its centre of mass is that of its box.
    pieces[1].apply_translation((1, 0, 0)).apply_scale(0.5)
    files = {
        "stages/shell.glb": shell,
        "objects/bed.glb": pieces[0],
        "objects/sofa.glb": pieces[1],
        "urdf/fridge/body.glb": pieces[2],
        "configs/stages/shell.stage_config.json": {"render_asset": "../../stages/shell.glb"},
        "configs/objects/bed.object_config.json": {"render_asset": "../../objects/bed.glb"},
        "configs/objects/sofa.object_config.json": {
            "render_asset": "../../objects/sofa.glb",
            "COM": [0.5, 0, 0],
            "scale": [2, 2, 2],
        },
        "urdf/fridge/fridge.urdf": FRIDGE,
        "set.scene_dataset_config.json": {
            kind: {"paths": {".json": [f"configs/{folder}"]}}
            for kind, folder in (
                ("stages", "stages"),
                ("objects", "objects"),
                ("scene_instances", "scenes"),
            )
        },
    }
    placed = [{"translation": centre.tolist(), "rotation": wxyz} for centre in centres]
    files["configs/scenes/apt_0.scene_instance.json"] = {
        "stage_instance": {"template_name": "stages/shell"},
        "object_instances": [
            placed[k] | {"template_name": f"objects/{name}", "translation_origin": "COM"}
            for k, name in enumerate(("bed", "sofa"))
        ],
        "articulated_object_instances": [placed[2] | {"template_name": "fridge"}],
    }
    for name, content in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, trimesh.Trimesh):
            content.export(tmp_path / name)
        else:
            (tmp_path / name).write_text(
                content if isinstance(content, str) else json.dumps(content)
            )
    return tmp_path / "configs/scenes/apt_0.scene_instance.json"


def test_replica_cad(replica_cad, room_path):
    scene = activeloc.load_scene(replica_cad)
    assert_is_the_room(scene, room_path)
    boxes = [[part.vertices.min(axis=0), part.vertices.max(axis=0)] for part in scene.parts()]
    np.testing.assert_allclose(boxes, [mesh.bounds for mesh in furnished_room().dump()], atol=1e-5)
    (replica_cad.parents[2] / "objects/sofa.glb").unlink()
    with pytest.raises(activeloc.ActiveLocError, match=r"sofa\.glb"):
        activeloc.load_scene(replica_cad)


HABITAT_VIEW = """
import sys, numpy as np, habitat_sim as hs, magnum as mn
settings, agent = hs.SimulatorConfiguration(), hs.agent.AgentConfiguration()
sensor, settings.gpu_device_id = hs.CameraSensorSpec(), -1
settings.scene_dataset_config_file, settings.scene_id = sys.argv[1], "apt_0"
sensor.uuid, sensor.sensor_type, sensor.resolution = "depth", hs.SensorType.DEPTH, [60, 80]
sensor.position, agent.sensor_specifications = [0.0, 0.0, 0.0], [sensor]
with hs.Simulator(hs.Configuration(settings, [agent])) as simulator:
    views = []
    for angle in (0.0, 1.5, 3.0, 4.5):
        node = simulator.get_agent(0).scene_node
        node.translation = 1.8, 0.6, -1.7
        node.rotation = mn.Quaternion.rotation(mn.Rad(angle), mn.Vector3.y_axis())
        views.append(simulator.get_sensor_observations()["depth"].copy())
np.save(sys.argv[2], views)
"""


def test_objects_and_poses_are_where_habitat_has_them(replica_cad, tmp_path):
    pytest.importorskip("habitat_sim")
    document = json.loads(replica_cad.read_text())
    del document["articulated_object_instances"]  # They need a build with Bullet.
    replica_cad.write_text(json.dumps(document))
    subprocess.run(
        [
            sys.executable,
            "-c",
            HABITAT_VIEW,
            tmp_path / "set.scene_dataset_config.json",
            tmp_path / "views.npy",
        ],
        check=True,
    )
    scene, views = activeloc.load_scene(replica_cad), np.load(tmp_path / "views.npy")
    renderer = activeloc.make_renderer(scene, activeloc.Camera.centred(80, 60, 0.5))
    for angle, theirs in zip((0.0, 1.5, 3.0, 4.5), views, strict=True):
        pose = activeloc.pose_from_habitat(
            (1.8, 0.6, -1.7), (np.cos(angle / 2), 0, np.sin(angle / 2), 0), scene
        )
        assert np.all(
            abs(renderer.render(pose)[1] - theirs)[theirs > 0] < 5e-3
        )  # It culls the shell.
    assert (views > 0).mean() > 0.05


def test_acl(tmp_path, room_path):
    for folder in ("mesh", "seq"):
        (tmp_path / folder).mkdir()
    furnished_room().apply_translation((500, 0, 0)).export(tmp_path / "mesh/scene_mesh_lowres.obj")
    # A quarter turn about X raises a camera that looks down to look along +Y.
    rows = [(502, 1.6, 1, np.pi / 2, 0, turn) for turn in (0, np.pi / 2)]
    np.savetxt(poses := tmp_path / "seq/blcam_room.txt", rows)
    world = gym.make(
        "ActiveLoc-v0", scene=tmp_path, mapping_poses=poses, observations=("rgb",)
    ).unwrapped.world
    x, y, z = (world.scene.world_from_file @ (502, 1.6, 1, 1))[:3]
    np.testing.assert_allclose(
        world.mapping_poses,
        [activeloc.level_pose(x, y, z, yaw) for yaw in (np.pi / 2, np.pi)],
        atol=1e-9,
    )
    for text, message in (
        ("1 2 3\n", "six"),
        ("1 2 3 nan 0 0", "finite"),
        ("1 2 3 90 0 0", "degrees"),
        ("1 2 3 0 0 0\n1 2", "numbers"),
        ("", "six"),
    ):
        poses.write_text(text)
        with pytest.raises(activeloc.ActiveLocError, match=message):
            gym.make("ActiveLoc-v0", scene=tmp_path, mapping_poses=poses)


def test_collada_in_inches(tmp_path, room_path):
    meshes = [
        trimesh.Trimesh(mesh.vertices / 0.0254, mesh.faces, process=False)
        for mesh in furnished_room().dump()
    ]
    text = trimesh.exchange.dae.export_collada(meshes).decode()
    assert "<up_axis>Y_UP</up_axis>" in text
    header = '<unit name="inch" meter="0.0254"/><up_axis>Z_UP</up_axis>'
    (tmp_path / "sketch.dae").write_text(text.replace("<up_axis>Y_UP</up_axis>", header))
    assert_is_the_room(activeloc.load_scene(tmp_path / "sketch.dae"), room_path, colours=False)
    (tmp_path / "sketch.dae").write_text('<!DOCTYPE a [<!ENTITY b SYSTEM "other.xml">]>' + text)
    with pytest.raises(activeloc.ActiveLocError, match="entities"):
        activeloc.load_scene(tmp_path / "sketch.dae")


def test_scale_in_nodes_and_stray_lines_and_points(tmp_path, room_path):
    scene = trimesh.Scene(
        [trimesh.load_path([[0, 0, 0], [90, 90, 90]]), trimesh.PointCloud([[50, 0, 0]])]
    )
    for mesh in furnished_room().dump():
        scene.add_geometry(mesh.apply_scale(1 / 7), transform=Y_UP @ np.diag([7, 7, 7, 1.0]))
    scene.export(tmp_path / "room.glb")
    assert_is_the_room(activeloc.load_scene(tmp_path / "room.glb"), room_path)


def test_flipped_and_degenerate_faces_change_nothing(tmp_path, room_path):
    meshes = furnished_room().dump()
    for mesh in meshes:
        faces = np.where(np.arange(len(mesh.faces))[:, None] % 3, mesh.faces, mesh.faces[:, ::-1])
        mesh.faces = np.vstack([faces, [(0, 0, 0), (0, 5, 5)]])
    trimesh.Scene(meshes).export(tmp_path / "room.glb")
    scene, clean = map(activeloc.load_scene, (tmp_path / "room.glb", room_path))
    assert_is_the_room(scene, room_path)
    assert floor_plan_of(scene).area_m2 == pytest.approx(floor_plan_of(clean).area_m2, rel=0.01)
    ours, theirs = (
        np.square(activeloc.make_echo_sensor(each).record(POSE)[:, 300:]).sum()
        for each in (scene, clean)
    )
    assert ours == pytest.approx(theirs, rel=0.1)


def screen(mode, hole):
    """The room, with a square in it at x = 2.5."""
    image = Image.fromarray(
        np.dstack([np.full((*hole.shape, 3), 200), 255 * ~hole]).astype(np.uint8)
    )
    corners = [(2.5, 2, 0.5), (2.5, 1, 0.5), (2.5, 1, 1.5), (2.5, 2, 1.5)]
    material = trimesh.visual.material.PBRMaterial(baseColorTexture=image, alphaMode=mode)
    visual = trimesh.visual.TextureVisuals([(0, 0), (1, 0), (1, 1), (0, 1)], material)
    return trimesh.Scene(
        [
            *furnished_room().dump(),
            trimesh.Trimesh(corners, [(0, 1, 2), (0, 2, 3)], visual=visual, process=False),
        ]
    )


@pytest.mark.parametrize("mode", ["MASK", "BLEND", "OPAQUE"])
def test_alpha_cuts_holes(tmp_path, mode):
    hole = np.hypot(*(np.indices((64, 64)) - np.array([20, 24])[:, None, None])) < 15
    screen(mode, hole).export(tmp_path / "room.glb")
    camera = activeloc.Camera(64, 64, 64, 64, 31.5, 31.5)
    depth = activeloc.make_renderer(tmp_path / "room.glb", camera).render(
        activeloc.level_pose(1.5, 1.5, 1, 0)
    )[1]
    assert np.mean((depth > 1.01) == (hole & (mode != "OPAQUE"))) > 0.99


def test_texture_transforms_and_emissive_scans(tmp_path, room_path):
    room = furnished_room()
    for mesh in room.geometry.values():  # glTF's v points down.
        u, v = mesh.visual.uv.T
        mesh.visual.uv = np.column_stack([(u - 0.25) / 2, 1 - (1 - v - 0.5) / 4])

    def edit(document):
        for material in document["materials"]:
            material["emissiveTexture"] = material["pbrMetallicRoughness"].pop("baseColorTexture")
            material["emissiveTexture"]["extensions"] = {
                "KHR_texture_transform": {"offset": [0.25, 0.5], "scale": [2, 4]}
            }
            material["pbrMetallicRoughness"]["baseColorFactor"] = [0, 0, 0, 1]

    edit_glb(room, tmp_path / "room.glb", edit)
    assert_is_the_room(activeloc.load_scene(tmp_path / "room.glb"), room_path)


def picture(size, kind):
    file = io.BytesIO()
    Image.new("L", size).save(file, kind)
    return file.getvalue()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda d: d.update(extensionsRequired=["KHR_draco_mesh_compression"]), "Draco.*Blender"),
        (lambda d: d.update(extensionsRequired=["EXT_meshopt_compression"]), "meshopt"),
        (lambda d: d["accessors"][0].update(count=10**9), "past the limit"),
        (lambda d: d.update(images=[{"uri": "https://example.invalid/a.png"}] * 4), "not there"),
        (lambda d: d.update(images=[{"uri": "wide.png"}] * 4), "16,384 pixels"),
        (lambda d: d.update(images=[{"uri": "program.png"}] * 4), "PNG or JPEG"),
        (
            lambda d: d["bufferViews"][d["images"][0]["bufferView"]].update(byteLength=9),
            "PNG or JPEG",
        ),
    ],
)
def test_what_cannot_be_read_is_named(tmp_path, change, message):
    (tmp_path / "wide.png").write_bytes(picture((20_000, 1), "PNG"))
    (tmp_path / "program.png").write_bytes(picture((8, 8), "EPS"))  # Pillow would run Ghostscript.
    edit_glb(furnished_room(), tmp_path / "room.glb", change)
    with pytest.raises(activeloc.ActiveLocError, match=message):
        activeloc.load_scene(tmp_path / "room.glb")


def test_a_huge_ply_is_refused_by_its_header(tmp_path):
    (tmp_path / "big.ply").write_text("ply\nformat ascii 1.0\nelement face 90000000\nend_header\n")
    with pytest.raises(activeloc.ActiveLocError, match="90,000,000 triangles"):
        activeloc.load_scene(tmp_path / "big.ply")


def test_what_is_truly_ambiguous_is_asked(tmp_path):
    box((0, 0, 0), (3, 3, 3)).export(tmp_path / "cube.glb")
    furnished_room().apply_transform(np.diag([3.28] * 3 + [1])).export(tmp_path / "feet.ply")
    for name, option in (("cube.glb", {"up": "z"}), ("feet.ply", {"scale": 0.3048})):
        with pytest.raises(activeloc.ActiveLocError, match=f"{next(iter(option))}="):
            activeloc.load_scene(tmp_path / name)
        assert floor_plan_of(activeloc.load_scene(tmp_path / name, **option)).area_m2 > 5


def test_a_real_house_saved_three_ways_has_one_floor_plan(data, tmp_path):
    scene = activeloc.load_scene(data / "scenes/small_house/small_house.glb")
    y_up = scene.vertices @ Y_UP[:3, :3].T
    for name, vertices in (
        ("z.glb", scene.vertices),
        ("cm.obj", 100 * y_up),
        ("far.ply", y_up + 1000),
    ):
        trimesh.Trimesh(vertices, scene.faces, process=False).export(tmp_path / name)
        area = floor_plan_of(activeloc.load_scene(tmp_path / name)).area_m2
        assert area == pytest.approx(floor_plan_of(scene).area_m2, rel=0.03), name

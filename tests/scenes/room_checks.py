"""Compares a loaded scene with the furnished room."""

import numpy as np
import trimesh

import activeloc

CAMERA = activeloc.Camera.centred(80, 60)
POSE = activeloc.level_pose(2, 2, 1, -2)
Y_UP = trimesh.transformations.rotation_matrix(-np.pi / 2, (1, 0, 0))


def assert_is_the_room(scene, room_path, colours=True):
    (rgb, depth), (clean_rgb, clean_depth) = (
        activeloc.make_renderer(each, CAMERA).render(POSE) for each in (scene, room_path)
    )
    assert np.mean(abs(depth - clean_depth) < 2e-3) > 0.99
    assert not colours or abs(rgb - clean_rgb.astype(int)).mean() < 4

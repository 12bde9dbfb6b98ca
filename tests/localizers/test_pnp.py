import numpy as np

from activeloc.localizers.pnp import solve_pnp


def test_choosing_the_inliers_again_gives_a_nearer_pose_from_noisy_points():
    rng, errors = np.random.default_rng(0), []
    for _ in range(10):
        rays = rng.uniform(-0.5, 0.5, (800, 2))
        points = np.column_stack([rays, np.ones(800)]) * rng.uniform(1, 3, (800, 1))
        points += rng.normal(0, 0.04, points.shape)
        points[:200] = rng.uniform(-3, 3, (200, 3))
        found = (solve_pnp(rays, points, 0.02, 256, rounds).pose for rounds in (0, 20))
        errors.append([np.linalg.norm(pose[:3, 3]) for pose in found])
    once, again = np.mean(errors, axis=0)
    assert again < 0.8 * once

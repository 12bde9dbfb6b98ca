import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from activeloc.geometry.planar import Pose2D
from activeloc.tracking import particles


@given(st.integers(0, 2**32), st.integers(1, 300), st.floats(0.01, 0.99))
def test_draws_what_a_search_of_the_running_total_does(seed, most, offset):
    rng = np.random.default_rng(seed)
    masses = (rng.random(100) * (rng.random(100) < 0.6)).astype(np.float32)
    marks, totals = (np.arange(most) + offset) * 0.2, masses.cumsum(dtype=float)
    expected = totals.searchsorted(marks[marks < totals[-1]])
    np.testing.assert_array_equal(particles.draw(masses, 0.2, offset, most), expected)


def test_moves_each_along_its_own_heading_with_the_jitter_asked_for():
    places = np.random.default_rng(0).uniform(-7, 7, (3, 4096)).astype(np.float32)
    move = 0.2, -0.1, 0.5
    errors = particles.moved(places, move, (0.02, 0.01), 1) - Pose2D(*places).moved(*move)
    np.testing.assert_allclose(errors.mean(axis=1), 0, atol=1e-3)
    np.testing.assert_allclose(np.cov(errors), np.diag([4e-4, 4e-4, 1e-4]), atol=2.5e-5)

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from activeloc.geometry.poses import pose_of_twist, twist_of
from activeloc.geometry.track import Track
from tests.support import rigid


@given(st.lists(st.floats(-1, 1), min_size=6, max_size=6))
def test_a_twist_is_a_shift_and_scipys_rotation_vector(twist):
    motion = pose_of_twist(twist)
    np.testing.assert_allclose(
        motion[:3, :3], Rotation.from_rotvec(twist[3:]).as_matrix(), atol=1e-7
    )
    np.testing.assert_allclose(twist_of(motion), twist, atol=1e-7)


def test_a_move_carries_the_covariance_as_it_carries_samples():
    rng, motion = np.random.default_rng(0), rigid((5, 70, -10), (1.5, -0.2, 2))
    deviations = np.array([0.01, 0.02, 0.1, 0.01, 0.08, 0.02])
    before = Track(rigid((20, 30, 40), (1, 2, 3)), 1.0, np.diag(np.append(deviations, 0.01) ** 2))
    after, sure = before.moved(motion), before._replace(covariance=np.zeros((7, 7))).moved(motion)
    errors = [
        twist_of(np.linalg.solve(after.pose, before.pose @ pose_of_twist(error) @ motion))
        for error in rng.normal(size=(3000, 6)) * deviations
    ]
    carried = (after.covariance - sure.covariance)[:6, :6]
    np.testing.assert_allclose(carried, np.cov(np.transpose(errors)), atol=0.08 * carried.max())

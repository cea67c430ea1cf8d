"""The short way into a kernel gives what the general way does, and hands on all that is unusual."""

import gc
import pickle
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given, strategies as st

import linkfit
from linkfit import LinkfitError
from linkfit.network import Network

pytestmark = pytest.mark.filterwarnings("ignore::linkfit.LinkfitWarning")
UR5E = linkfit.load("ur5e")
Q = np.random.default_rng(0).uniform(-3, 3, (200, 6))
FORMS = {
    "plain": np.copy,
    "strided": lambda x: np.repeat(x, 2, axis=-1)[..., ::2],
    "fortran": np.asfortranarray,
    "big-endian": lambda x: x.astype(">f8"),
    "masked": np.ma.array,
    "list": np.ndarray.tolist,
    "read-only": lambda x: np.frombuffer(x.tobytes()).reshape(x.shape),
}


def product():
    def formula(a, b):
        return {"product": a @ b, "sum": b[0] + b[1] + b[2]}

    return Network("product", formula, {"a": (2, 3), "b": (3,)})


PRODUCT = product().direct()
BATCHES = st.sampled_from([(), (1,), (3,), (2, 3)])


@given(BATCHES, BATCHES, st.sampled_from([*FORMS]), st.sampled_from([*FORMS]))
def test_any_batch_and_layout_gives_the_right_values(first, second, form, other):
    rng = np.random.default_rng(0)
    a, b = rng.normal(size=(*first, 2, 3)), rng.normal(size=(*second, 3))
    found, total = PRODUCT(FORMS[form](a), FORMS[other](b), None, "cpu")
    np.testing.assert_allclose(found, (a @ b[..., None])[..., 0], strict=True)
    np.testing.assert_allclose(total, np.broadcast_to(b.sum(-1), found.shape[:-1]), strict=True)


@pytest.mark.parametrize(
    "shapes", [((3, 2), (3,)), ((2, 3), (2,)), ((4, 2, 3), (5, 3)), ((3,), (3,)), ((2, 3), ())]
)
def test_wrong_shapes_are_refused(shapes):
    with pytest.raises(LinkfitError):
        PRODUCT(*map(np.ones, shapes), None, "cpu")


def test_options_integers_and_empty_batches_are_not_passed_over():
    with pytest.raises(LinkfitError, match="threads"):
        UR5E.forward_kinematics(Q[0], threads=0)
    with pytest.raises(LinkfitError, match="device"):
        UR5E.forward_kinematics(Q[0], device="tpu")
    assert UR5E.jacobian(Q[:0]).shape == (0, 6, 6)
    assert np.array_equal(UR5E.jacobian(np.arange(6)), UR5E.jacobian(np.arange(6.0)))


def test_calls_keep_no_reference_and_outlive_their_network():
    call, a, b = product().direct(), np.ones((2, 3)), np.ones(3)
    gc.collect()
    before = sys.getrefcount(a), sys.getrefcount(np.dtype(float))
    for _ in range(1000):
        call(a, b, None, "cpu")
    assert (sys.getrefcount(a), sys.getrefcount(np.dtype(float))) == before
    assert call(a, b, None, "cpu")[0].tolist() == [3, 3]


@pytest.fixture(params=[False, True])
def ik(request):
    return linkfit.learn_ik(UR5E, learn=False, collisions=request.param)


@pytest.fixture
def poses():
    """The first is out of reach."""
    poses = UR5E.forward_kinematics(Q)
    poses[0, 0, 3] = 5.0
    return poses


def test_one_target_is_solved_as_in_a_batch_by_any_thread(ik, poses):
    for targets, near in ((poses, None), (poses, Q + 0.2), (poses[:, :3, 3].copy(), None)):
        whole = ik.solve(targets, near)
        with ThreadPoolExecutor(3) as pool:
            each = list(pool.map(ik.solve, targets, [None] * len(Q) if near is None else near))
        for name in ("q", "solved", "status", "closest", "position_error", "singularity"):
            np.testing.assert_array_equal(
                [getattr(one, name) for one in each], getattr(whole, name)
            )
    one = pickle.loads(pickle.dumps(ik.solve(poses[1])))
    assert one.solved is np.True_ and one.why().startswith("solved") and one.between.shape == (2,)


def test_one_target_has_the_branches_that_it_has_in_a_batch(ik, poses):
    whole, each = (
        ik.solve_all(poses),
        [pickle.loads(pickle.dumps(ik.solve_all(one))) for one in poses[1:]],
    )
    each.insert(0, ik.solve_all(poses[0]))
    for name in ("q", "count", "solved", "status", "closest", "rotation_error", "limit_margin"):
        np.testing.assert_array_equal([getattr(one, name) for one in each], getattr(whole, name))
    assert all(isinstance(one, linkfit.Branches) for one in each)
    assert repr(each[1]).startswith("Branches(1 of 1")


def test_one_posture_collides_as_in_a_batch():
    q = np.r_[Q, Q + 2e6 * np.pi, np.full((1, 6), np.nan)]
    whole = UR5E.collides(q)
    assert [UR5E.collides(one) for one in q] == whole.tolist() and 0 < whole.mean() < 0.9

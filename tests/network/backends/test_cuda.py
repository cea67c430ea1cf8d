"""The GPU back end against the SIMD one: on any GPU, and always built for the host."""

import shutil
import sys

import casadi as ca
import numpy as np
import pytest
from fixtures import host_cupy

import linkfit
from linkfit import LinkfitError, Network
from linkfit.network.backends import cuda

UR = linkfit.load("ur5e")


@pytest.fixture(params=["host", "gpu"])
def cupy(request, monkeypatch):
    if request.param == "gpu":
        try:
            return cuda.Gpu.for_values([]).cupy
        except LinkfitError:
            pytest.skip("no GPU")
    if not shutil.which("c++"):
        pytest.skip("no C++ compiler")
    monkeypatch.setitem(sys.modules, "cupy", host_cupy)
    return host_cupy


def test_kinematics_and_dynamics_match(cupy):
    q, v = np.random.default_rng(0).normal(size=(2, 3, 500, 6))
    q[1, 7] = np.nan
    calls = [
        (UR.forward_kinematics, [q]),
        (UR.inverse_dynamics, [q, v, v[0, 0]]),
        (UR.forward_dynamics, [q, v[0], v]),
    ]
    for call, arrays in calls:
        np.testing.assert_allclose(
            call(*arrays, device="cuda"), call(*arrays), rtol=1e-9, atol=1e-9
        )
    resident = UR.inverse_dynamics(cupy.asarray(q), v, np.zeros(6), device="cuda")
    np.testing.assert_allclose(cupy.asnumpy(resident), UR.inverse_dynamics(q, v, 0 * v), atol=1e-9)
    assert UR.forward_kinematics(q[:0], device="cuda").shape == (0, 500, 4, 4)


def test_loops_match(cupy):
    def step(x, push, keep):
        return {"next_x": keep * x[::-1] + push, "done": ca.sumsqr(x) < 0.01}

    network = Network("decay", step, {"x": (2,), "push": (2,)}, {"keep": linkfit.Weight(0.9)})
    x, push = np.random.default_rng(0).normal(size=(2, 300, 20, 2))
    for run in (
        lambda **where: network.iterate(x=x, push=[0, 0], max_steps=25, **where),
        lambda **where: network.scan({"push": push}, x=x[:, 0], **where),
        lambda **where: network.scan({"push": push[0]}, x=x[:, 0], keep=x[:, 0, 0] / 4, **where),
    ):
        for name, expected in run().items():
            np.testing.assert_allclose(run(device="cuda")[name], expected, atol=1e-12)


def test_a_simulation_matches(cupy):
    arm, time = linkfit.load("ur5e", tip="forearm_link"), np.linspace(0, 0.1, 11)
    starts = arm.random_configurations(5)
    cpu, gpu = (linkfit.simulate(arm, time, starts, device=where).q for where in ("cpu", "cuda"))
    np.testing.assert_allclose(gpu, cpu, atol=1e-9)


@pytest.mark.parametrize(("name", "learn"), [("ur5e", True), ("panda", False)])
def test_inverse_kinematics_matches(cupy, name, learn):
    ik = linkfit.learn_ik(linkfit.load(name), learn=learn, collisions=False)
    q = ik.robot.random_configurations(150)
    poses = ik.robot.forward_kinematics(q)
    poses[0, 0, 3], poses[1, 0, 0] = 9, np.nan
    for targets in (poses, cupy.asarray(poses)):
        one = ik.solve(targets, device="cuda")
        assert one.status.tolist() == ["out_of_reach", "bad_input"] + ["solved"] * 148
        assert type(one.q) is type(targets)
        np.testing.assert_allclose(
            ik.robot.forward_kinematics(one.closest[2:]), poses[2:], atol=1e-8
        )
    near = q + 0.01
    np.testing.assert_allclose(
        ik.solve(poses, near, device="cuda").q, ik.solve(poses, near).q, atol=1e-6
    )
    assert ik.solve(poses[2:], q[:-2], device="cuda").solved.all()
    every, expected = ik.solve_all(cupy.asarray(poses), device="cuda"), ik.solve_all(poses)
    if name == "ur5e":  # A redundant arm has no count of its own: see tests/ik/drivers.
        np.testing.assert_array_equal(cupy.asnumpy(every.count), expected.count)
    distance, angle = ik.errors(cupy.asnumpy(every.q), poses[:, None])
    assert np.nanmax(distance) < 1e-6 and np.nanmax(angle) < 1e-5


def test_inverse_kinematics_loses_no_pose_to_its_coarser_test_for_contact(cupy):
    ik, q = linkfit.learn_ik(UR, learn=False), UR.random_configurations(20_000)
    tightest = q[UR.clearance(q).distance.argsort()[:100]]
    poses = UR.forward_kinematics(tightest)
    for near in (None, tightest):
        one = ik.solve(poses, near, device="cuda")
        assert one.solved.all() and not UR.collides(one.q).any()


def test_no_gpu_is_a_clear_error(monkeypatch):
    monkeypatch.setitem(sys.modules, "cupy", None)
    with pytest.raises(LinkfitError, match="a GPU needs an extra"):
        UR.forward_kinematics(np.zeros(6), device="cuda")
    with pytest.raises(LinkfitError, match="cpu, cuda"):
        UR.jacobian(np.zeros(6), device="gpu")


@pytest.mark.parametrize(
    ("owner", "call", "cause"),
    [
        (host_cupy.cuda.runtime, "getDeviceCount", "cudaErrorInsufficientDriver: CUDA driver"),
        (host_cupy.cuda.runtime, "getDeviceCount", "cudaErrorNoDevice: no CUDA-capable device"),
        (cuda, "_module", "CuPy failed to load libnvrtc.so.12"),
    ],
)
def test_what_cuda_lacks_is_named(monkeypatch, owner, call, cause):
    def fail(*_):
        raise RuntimeError(cause)

    monkeypatch.setitem(sys.modules, "cupy", host_cupy)
    monkeypatch.setattr(owner, call, fail)
    with pytest.raises(LinkfitError, match=f"{cause}.*device='cpu'"):
        UR.forward_kinematics(np.zeros(6), device="cuda")


def test_a_cupy_that_cannot_load_is_not_called_missing(monkeypatch, tmp_path):
    (tmp_path / "cupy.py").write_text("raise ImportError('libcuda.so.1: cannot open')")
    monkeypatch.delitem(sys.modules, "cupy", raising=False)
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(LinkfitError, match=r"libcuda\.so\.1"):
        UR.forward_kinematics(np.zeros(6), device="cuda")


@pytest.mark.parametrize("call", ["solve", "solve_all"])
def test_a_result_does_not_follow_buffers_that_are_used_again(cupy, call):
    solve = getattr(linkfit.learn_ik(UR, learn=False), call)
    poses = UR.forward_kinematics(UR.random_configurations(4))
    poses[0, 0, 3] = 3.0
    buffer = cupy.asarray(poses.copy())
    expected, late = solve(poses, device="cuda"), solve(buffer, device="cuda")
    buffer[:, 0, 3], late.q[:] = 9.0, 0.0
    for field in ("status", "position_error", "closest", "singularity", "limit_margin"):
        np.testing.assert_array_equal(getattr(late, field), getattr(expected, field))


def test_masks_count_and_complex_numbers_are_refused(cupy):
    masked = np.ma.masked_equal([[0.0] * 6, [1.0] * 6], 1.0)
    assert np.isnan(UR.forward_kinematics(masked, device="cuda")[:, 0, 3]).tolist() == [False, True]
    for q in (np.zeros(6, complex), cupy.zeros(6, complex)):
        with pytest.raises(LinkfitError, match="real numbers"):
            UR.forward_kinematics(q, device="cuda")

import ctypes
import shutil
import subprocess
from dataclasses import replace

import numpy as np
import pytest
from fixtures.c_library import STRICT, call

import linkfit
from linkfit.files.urdf.edit import current_urdf
from linkfit.files.urdf.reader import parse_urdf
from linkfit.robot import workspace

pytestmark = pytest.mark.skipif(not shutil.which("gcc"), reason="no C compiler")


def shell(folder, command):
    return subprocess.run(
        command, shell=True, cwd=folder, check=True, stdout=subprocess.PIPE, text=True
    ).stdout


def test_the_ur5e_builds_checks_itself_and_matches_python(tmp_path):
    robot = linkfit.load("ur5e")
    linkfit.export(robot, tmp_path / "out", "c")
    assert shell(tmp_path / "out", f"{STRICT} *.c -lm && ./a.out").count("ok") == 9
    shell(
        tmp_path, f"{STRICT} -O1 -DLINKFIT_NO_COLLISIONS -shared -fPIC out/lf_ur5e.c -lm -o arm.so"
    )
    assert "alloc" not in shell(tmp_path, "nm -u arm.so")
    library, ik = ctypes.CDLL(str(tmp_path / "arm.so")), linkfit.learn_ik(robot, collisions=False)
    for q in robot.random_configurations(1000):
        tau = call(library.lf_ur5e_inverse_dynamics, 6, q, q / 2, -q)[1]
        np.testing.assert_allclose(tau, robot.inverse_dynamics(q, q / 2, -q), atol=1e-9, rtol=0)
        pose = robot.forward_kinematics(q)
        status, answer = call(library.lf_ur5e_solve, 6, pose, None)
        assert status == 0 and max(ik.errors(answer, pose)) < 1e-6
        assert call(library.lf_ur5e_solve_all, 96, pose)[0] == ik.solve_all(pose).count
    for edge in np.random.default_rng(0).uniform(-3, 3, (100, 6)):
        edge[0] = robot.upper[0]
        pose = robot.forward_kinematics(edge).round(6)
        status, answer = call(library.lf_ur5e_solve, 6, pose, edge - 0.01)
        assert status == 0 and np.abs(answer - edge).max() < 0.5
    status, answer = call(library.lf_ur5e_solve, 6, np.eye(4) + 5 * np.eye(4, k=3), q)
    assert status == linkfit.Status.OUT_OF_REACH.code and np.isnan(answer).all()


def test_a_joint_that_moves_no_inertia_loses_only_forward_dynamics(tmp_path):
    mechanism = linkfit.load("ur5e").mechanism
    bare = {"wrist_3_link": replace(mechanism.links["wrist_3_link"], inertia=None)}
    robot = linkfit.load(replace(mechanism, links={**mechanism.links, **bare}))
    result = linkfit.export(robot, tmp_path, "c")
    assert "forward dynamics" in result.uncarried[0] and "wrist_3_joint" in result.uncarried[0]
    assert shell(tmp_path, f"{STRICT} *.c -lm && ./a.out").count("ok") == 8


def test_the_c_refuses_self_collision_and_loses_few_poses(tmp_path):
    robot = linkfit.load("ur5e")
    assert "lf_ur5e_collides" in linkfit.export(robot, tmp_path, "c").written
    shell(tmp_path, f"{STRICT} -O1 -shared -fPIC lf_ur5e.c -lm -o arm.so")
    library, ik = ctypes.CDLL(str(tmp_path / "arm.so")), linkfit.learn_ik(robot)
    q = workspace.random_configurations(robot.chain, 2000, 0)
    poses = robot.forward_kinematics(q)
    assert all(library.lf_ur5e_collides(row.ctypes) for row in q[robot.collides(q)])
    for nears in ([None] * len(q), q):
        calls = [call(library.lf_ur5e_solve, 6, *row) for row in zip(poses, nears, strict=True)]
        codes, answers = map(np.array, zip(*calls, strict=True))
        assert set(codes) == {0, linkfit.Status.IN_COLLISION.code}
        assert not robot.collides(answers[codes == 0]).any()
        assert np.mean(codes[ik.solve(poses).solved] == 0) > 0.995
    branches = np.concatenate([call(library.lf_ur5e_solve_all, 96, T)[1] for T in poses])
    assert not robot.collides(branches[np.isfinite(branches)].reshape(-1, 6)).any()


def test_names_stay_text_and_an_arm_with_no_inertias_builds(tmp_path):
    nasty = "*/ &quot;); abort(); ??/ \\ é %s"
    jack = linkfit.load("jack")
    text = current_urdf(jack.mechanism).replace(
        f'joint name="{jack.joint_names[1]}"', f'joint name="{nasty}"'
    )
    robot = linkfit.load(parse_urdf(text.replace(f'"{jack.name}"', f'"../{nasty}"'), "arm"))
    result = linkfit.export(robot, tmp_path, "c")
    assert "no inertias" in result.uncarried[0] and "lf_abort_s_solve_position" in result.written
    shell(tmp_path, f"{STRICT} *.c -lm && ./a.out && {STRICT} -shared -fPIC lf_*.c -o arm.so")
    names = (ctypes.c_char_p * 3).in_dll(
        ctypes.CDLL(str(tmp_path / "arm.so")), "lf_abort_s_joint_names"
    )
    assert [name.decode() for name in names] == robot.joint_names

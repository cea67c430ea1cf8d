"""The test for self-collision in C, against the exact one."""

import shutil

import numpy as np
import pytest
from fixtures import c_library
from fixtures.solvers import half_meshed

import linkfit
from linkfit.ik.coarse.cover import coarse_cover
from linkfit.ik.drivers.c import contact_source
from linkfit.robot import workspace

pytestmark = pytest.mark.skipif(not shutil.which("gcc"), reason="no C compiler")

LIBRARY = """#include <math.h>
#define LOCAL static inline
#define TABLE static const
enum {{ JOINTS = {joints} }};
{source}
int collides(const double *q) {{ return touches(q); }}
"""


@pytest.mark.parametrize(("meshed", "room"), [(False, 1e-3), (True, 0.015)])
def test_it_misses_no_contact_and_refuses_only_what_is_close(meshed, room):
    robot = half_meshed(linkfit.load("panda")) if meshed else linkfit.load("ur5e")
    source = contact_source(coarse_cover(robot.checker(None).arm))
    library = c_library.build(LIBRARY.format(joints=len(robot.lower), source=source))
    q = workspace.random_configurations(robot.chain, 5000, 1)
    q[0, 0], q[1, -1] = np.nan, np.inf
    refused, touching = (
        np.array([library.collides(row.ctypes) for row in q], bool),
        robot.collides(q),
    )
    assert touching.mean() > 0.05 and refused[touching].all()
    assert refused[~touching].mean() < 0.02
    assert (robot.clearance(q[refused & ~touching]).distance < room).all()

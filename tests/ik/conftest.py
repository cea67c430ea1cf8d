import pytest
from fixtures.solvers import solver


@pytest.fixture(scope="module")
def ur():
    return solver("ur5e")


@pytest.fixture(scope="module")
def panda():
    return solver("panda")

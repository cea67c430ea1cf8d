import pytest
from fixtures.shaped import shaped_arm


@pytest.fixture(scope="session")
def shaped(tmp_path_factory):
    return shaped_arm(tmp_path_factory.mktemp("shaped"))

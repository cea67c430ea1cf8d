import pytest

from linkfit.collision import proof, solids, walk, world
from linkfit.network.backends.simd import loop_cache


@pytest.mark.parametrize("module", [walk, world, solids])
def test_a_loop_is_compiled_afresh_when_its_helpers_or_constants_change(
    module, tmp_path, monkeypatch
):
    before = loop_cache._stamp(proof.__name__)
    (changed := tmp_path / "changed.py").write_text("TOUCH = 1")
    monkeypatch.setattr(module, "__file__", str(changed))
    assert loop_cache._stamp(proof.__name__) != before

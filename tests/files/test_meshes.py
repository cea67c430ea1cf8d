import numpy as np
import pytest
from fixtures.meshes import (
    CORNERS,
    assert_same_points,
    binary_stl,
    collada,
    obj,
    text_stl,
    volume,
    write,
)

from linkfit import LinkfitError
from linkfit.files import meshes
from linkfit.files.meshes import read_mesh, scaled

VOLUME = 0.25 * 0.125 * 0.0625 / 6
LOOKS = (
    '<bind_material><technique_common><instance_material symbol="m" target="#absent"/>'
    "</technique_common></bind_material>"
)


def ply(*faces, stated=4):
    axes = "".join(f"property float {axis}\n" for axis in "xyz")
    head = f"ply\nformat ascii 1.0\nelement vertex 4\n{axes}element face {stated}\n"
    rows = [*(" ".join(map(str, corner)) for corner in CORNERS), *faces]
    return f"{head}property list uchar int vertex_indices\nend_header\n" + "\n".join(rows)


WHOLE = {
    "part.ply": ply("3 0 2 1", "3 0 1 3", "3 0 3 2", "3 1 2 3"),
    "part.stl": text_stl(),
    "PART.STL": binary_stl(),
    "part.obj": obj(),
    "indented.obj": obj().replace("\nf 1 2", "\n  f 1 2").replace("v 0.25 ", "v\t0.25\t"),
    "textured.obj": "\ufeff"
    + obj().replace("f 1 3 2", "vt 0 0\nusemtl m\nf 1/1 3/1 \\\n2/1 # one"),
    "relative.obj": obj().replace("f 2 3 4", "f -3 -2 -1"),
    "part.dae": collada(),
    "no_material.dae": collada(instance=LOOKS),
}


@pytest.fixture(autouse=True)
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("LINKFIT_CACHE", str(tmp_path / "cache"))


@pytest.mark.parametrize("name", WHOLE)
def test_each_format_gives_the_closed_mesh(tmp_path, name):
    mesh = read_mesh(write(tmp_path / name, WHOLE[name]))
    assert (len(mesh.vertices), len(mesh.faces)) == (4, 4)
    assert_same_points(mesh.vertices, CORNERS)
    assert volume(mesh) == pytest.approx(VOLUME)


def test_relative_indices_count_from_their_own_line(tmp_path):
    def relative(corners):
        return "".join(obj(corners).splitlines(True)[:4]) + "f -4 -3 -2\nf -3 -2 -1\n"

    mesh = read_mesh(write(tmp_path / "two.obj", relative(CORNERS) + relative(CORNERS + 1)))
    assert_same_points(mesh.vertices, np.r_[CORNERS, CORNERS + 1])


@pytest.mark.parametrize("up", ["X_UP", "Y_UP", "Z_UP"])
def test_collada_has_its_unit_and_transforms_and_is_not_turned_upright(tmp_path, up):
    asset = f'<unit meter="0.0254"/><up_axis>{up}</up_axis>'
    moves = "<translate>1 2 3</translate><rotate>0 0 1 90</rotate><scale>2 2 2</scale>"
    mesh = read_mesh(write(tmp_path / "part.dae", collada(asset, moves)))
    x, y, z = 2 * CORNERS.T
    assert_same_points(mesh.vertices, 0.0254 * np.c_[1 - y, 2 + x, 3 + z])


@pytest.mark.parametrize("scale", [(1, -1, 1), (-2, -1, 3), (-1, -1, -1)])
def test_a_mirrored_mesh_still_faces_outward(tmp_path, scale):
    mesh = scaled(read_mesh(write(tmp_path / "part.obj", obj())), np.array(scale))
    assert_same_points(mesh.vertices, CORNERS * scale)
    assert volume(mesh) == pytest.approx(VOLUME * abs(np.prod(scale)))


FAULTY = {
    "short.ply": (ply("4 0 1 2 3", "4 0 2 1 3"), "cut short"),
    "half.ply": (ply("3 0 2 1", "3 0 1", stated=2), "cut short"),
    "index.ply": (ply("3 0 2 -1", stated=1), "not there"),
    "empty.stl": ("", "it is empty"),
    "none.stl": ("solid a\nendsolid a\n", "no triangles"),
    "short.stl": (binary_stl()[:-20], "cut short|cannot be read"),
    "second_short.stl": (text_stl() + text_stl()[:-30], "cut short"),
    "nan.stl": (binary_stl(CORNERS * [1, np.nan, 1]), "not finite"),
    "nan.obj": (obj(CORNERS * [1, np.nan, 1]), "not finite"),
    "points.obj": ("v 0 0 0\nv 1 0 0\n", "no triangles"),
    "index.obj": (obj() + "f 1 2 9\n", "cannot be read as OBJ"),
    "zero.obj": (obj() + "f 0 1 2\n", "cannot be read as OBJ"),
    "short.obj": (obj()[:-3], "cut short"),
    "short.dae": (collada()[:-30], "cannot be read as DAE"),
    "lost.dae": (collada(transform='<instance_geometry url="#gone"/>'), "gone"),
    "skin.dae": (collada(transform='<instance_controller url="#c"/>'), "skinned"),
    "pointer.stl": ("version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
    "part.step": ("ISO-10303-21;", "Convert it"),
}


@pytest.mark.parametrize("name", FAULTY)
def test_a_faulty_file_is_named(tmp_path, name):
    content, words = FAULTY[name]
    with pytest.raises(LinkfitError, match=f"{name}: .*({words})"):
        read_mesh(write(tmp_path / name, content))


@pytest.mark.parametrize(("limit", "words"), [("MAX_BYTES", "larger"), ("MAX_TRIANGLES", "than 3")])
def test_a_mesh_past_a_limit_is_refused(tmp_path, monkeypatch, limit, words):
    monkeypatch.setattr(meshes, limit, 3)
    with pytest.raises(LinkfitError, match=words):
        read_mesh(write(tmp_path / "part.obj", obj()))


def test_the_cache_follows_the_content_and_survives_damage(tmp_path, monkeypatch):
    read_mesh(write(tmp_path / "part.obj", obj()))
    (kept,) = (tmp_path / "cache").rglob("*.mesh")
    kept.write_bytes(b"damaged")
    assert_same_points(read_mesh(tmp_path / "part.obj").vertices, CORNERS)
    larger = read_mesh(write(tmp_path / "part.obj", obj(2 * CORNERS)))
    assert_same_points(larger.vertices, 2 * CORNERS)
    monkeypatch.delattr(meshes, "_triangles")
    assert read_mesh(tmp_path / "part.obj").digest == larger.digest

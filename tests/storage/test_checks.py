"""What an output may replace."""

import io
import os
import zipfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from fixtures.arms import CASES

import linkfit
from linkfit import LinkfitError
from linkfit.cli import main
from linkfit.files.model.container import Section, write_sections
from linkfit.files.table.writing import write_table
from linkfit.report.page import Page
from linkfit.storage import check_output
from linkfit.storage.writing import Job

ARM = linkfit.load("ur5e")
TABLE = {"time": np.arange(2.0), "épaule": np.ones(2)}
WRITERS = {
    "out.csv": lambda path: write_table(path, TABLE),
    "out.html": lambda path: Page("A report").write(path),
    "out.linkfit": lambda path: linkfit.save(ARM, path),
    "out.urdf": lambda path: linkfit.export(ARM, path),
}


def workbook():
    with zipfile.ZipFile(data := io.BytesIO(), "w") as book:
        book.writestr("xl/workbook.xml", "<workbook/>")
    return data.getvalue()


FOREIGN = {
    "MJCF": b'<?xml version="1.0"?>\n<!-- from <robot> -->\n<mujoco model="arm"/>',
    "MJCF in UTF-16": "<mujoco/>".encode("utf-16"),
    "xacro": b'<robot xmlns:xacro="x"><xacro:include filename="a"/></robot>',
    "DH table": b"# mm\njoint,a,alpha (deg),d,theta\n1,0,90,162,0\n",
    "text STL": b"solid link\n facet normal 0 0 1\n",
    "binary STL": bytes(80) + b"\1\0\0\0" + bytes(50),
    "OBJ": b"# Blender\no link\nv 0.0 1.5 -2e-3\n",
    "workbook": workbook(),
    "shell script": b"#!/bin/sh\necho a,b\n",
    "Python": b'"""A job."""\n\nimport linkfit\n',
    "bag": b"#ROSBAG V2.0\n",
    "bag's metadata": b"rosbag2_bagfile_information:\n  version: 5\n",
    "SQLite": b"SQLite format 3\0",
    "YAML": b"# limits\njoint_limits:\n  elbow: 3\n",
}


@pytest.fixture(autouse=True)
def in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def refused(write, path, cause):
    before = Path(path).read_bytes()
    with pytest.raises(LinkfitError, match=cause):
        write(path)
    assert Path(path).read_bytes() == before


@pytest.mark.parametrize("name", WRITERS)
def test_no_writer_replaces_another_kind_whatever_its_name(name):
    others = list(FOREIGN.values())
    for other in WRITERS.keys() - {name}:
        WRITERS[other](other)
        others.append(Path(other).read_bytes())
    for data in others:
        Path(name).write_bytes(data)
        refused(WRITERS[name], name, "would replace")


@pytest.mark.parametrize("name", WRITERS)
def test_each_replaces_its_own_kind_and_keeps_the_mode_unless_that_is_read_only(name):
    Path(name).touch(0o640)
    for _ in range(2):
        WRITERS[name](name)
    assert Path(name).stat().st_mode & 0o777 == 0o640 and [*Path().iterdir()] == [Path(name)]
    Path(name).chmod(0o444)
    refused(WRITERS[name], name, "read-only")


def test_where_the_name_says_nothing_only_a_table_gives_way_to_a_table():
    for _ in range(2):
        write_table("result.txt", TABLE)
    Path("notes.txt").write_text("Tighten joint 3, then measure.\nAsk Kim.\n")
    refused(WRITERS["out.csv"], "notes.txt", "another kind")


@pytest.mark.parametrize("name", ["a.linkfit", "a.URDF", "a.xlsx", "a.py", "a.stl", "a.html"])
def test_a_table_takes_no_other_kinds_name(name):
    with pytest.raises(LinkfitError, match="another ending"):
        write_table(name, TABLE)
    assert not Path(name).exists()


@pytest.mark.parametrize("link", [os.symlink, os.link])
def test_an_input_is_known_through_a_link(link):
    Path("q.csv").write_text(",".join(ARM.joint_names) + "\n0,0,0,0,0,0\n")
    link("q.csv", "out.csv")
    refused(lambda path: linkfit.fk_table(ARM, "q.csv", path), "out.csv", "also an input")


def test_an_export_spares_the_robots_files():
    Path("arm.urdf").write_bytes((CASES / "prismatic.urdf").read_bytes())
    refused(lambda path: linkfit.export(linkfit.load(path), path), "arm.urdf", "also an input")
    pytest.importorskip("mujoco")
    linkfit.export(ARM, "arm.xml", "mjcf")
    refused(lambda path: linkfit.export(ARM, path, "urdf"), "arm.xml", "an MJCF, which a URDF")
    Path("main.xml").write_text('<mujoco><include file="arm.xml"/></mujoco>')
    for to in ("urdf", "mjcf"):
        refused(lambda path, to=to: linkfit.export("main.xml", path, to), "arm.xml", "an input")


def test_a_model_may_be_saved_over_its_own_file():
    linkfit.save(ARM, "a.linkfit")
    linkfit.save(linkfit.load("a.linkfit", payload=2.0), "a.linkfit")
    assert linkfit.load("a.linkfit").setup.payload


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("absent/a.csv", "does not exist"),
        ("kept/a.csv", "read-only"),
        ("kept", "is a folder"),
        ("new/", "is a folder"),
        ("astray.csv", "does not exist"),
        ("loop.csv", "back to itself"),
        ("a" * 300 + ".csv", "too long"),
    ],
    ids=lambda value: value[:12],
)
def test_what_cannot_be_written_is_found_by_the_check(name, cause):
    Path("kept").mkdir(0o555)
    Path("astray.csv").symlink_to("absent/a.csv")
    Path("loop.csv").symlink_to("loop.csv")
    with pytest.raises(LinkfitError, match=cause):
        check_output(name)


def test_a_descriptor_is_appended_to():
    Path("log").write_text("earlier\n")
    with Path("log").open("a") as log:
        write_table(f"/dev/fd/{log.fileno()}", TABLE)
    assert Path("log").read_text("utf-8").splitlines()[:2] == ["earlier", "time,épaule"]


def test_an_mjcf_export_finds_its_assets_from_where_it_is_written():
    mujoco = pytest.importorskip("mujoco")
    for folder in ("project/robot", "project/out"):
        Path(folder).mkdir(parents=True)
    Path("project/robot/link.obj").write_text(
        "v 0 0 0\nv 1 0 0\nv 0 1 0\nv 0 0 1\nf 1 3 2\nf 1 2 4\nf 1 4 3\nf 2 3 4\n"
    )
    Path("project/robot/arm.xml").write_text(
        '<mujoco><asset><mesh file="link.obj"/></asset><worldbody><body name="a"><joint name="j"/>'
        '<geom type="mesh" mesh="link"/></body></worldbody></mujoco>'
    )
    linkfit.export("project/robot/arm.xml", "project/out/arm.xml", "mjcf")
    Path("short").symlink_to("project/out")
    Path("link.xml").symlink_to("project/out/linked.xml")
    for name in ("short/other.xml", "link.xml"):
        linkfit.export("project/robot/arm.xml", name, "mjcf")
        for path in (Path(name), Path(name).resolve()):
            assert mujoco.MjModel.from_xml_path(str(path)).nmesh == 1
    Path("project").rename("moved")
    assert mujoco.MjModel.from_xml_path("moved/out/arm.xml").nmesh == 1


@pytest.mark.parametrize("to", ["mjcf", "urdf"])
def test_a_saved_model_spares_what_its_robot_included_and_names_no_folder(to, tmp_path):
    pytest.importorskip("mujoco" if to == "mjcf" else "xacro")
    main, text = {
        "mjcf": ("main.xml", '<mujoco><include file="arm.xml"/></mujoco>'),
        "urdf": (
            "main.xacro",
            '<robot name="a" xmlns:xacro="x"><xacro:include filename="arm.xml"/></robot>',
        ),
    }[to]
    linkfit.export(ARM, "arm.xml", to)
    Path(main).write_text(text)
    linkfit.save(linkfit.load(main, tip=ARM.tip), "first.linkfit")
    linkfit.save(linkfit.load("first.linkfit"), "a.linkfit")
    assert tmp_path.name.encode() not in Path("a.linkfit").read_bytes()
    Path("moved").mkdir()
    Path("moved/arm.xml").write_bytes(Path("arm.xml").read_bytes())
    Path("arm.xml").write_text(Path("arm.xml").read_text() + "<!-- edited -->")
    for name in ("arm.xml", "moved/arm.xml"):
        refused(lambda path: linkfit.export("a.linkfit", path, to), name, "included this")
    if to == "mjcf":
        linkfit.export("a.linkfit", main, to)


@pytest.mark.parametrize("text", ["<!doctype html>\n<html><title>Lab</title></html>", "Our lab"])
def test_a_report_spares_a_page_that_linkfit_did_not_write(text):
    Path("index.html").write_text(text)
    refused(WRITERS["out.html"], "index.html", "would replace")


def test_a_report_replaces_one_of_the_first_release():
    Path("old.html").write_text(
        '<!doctype html>\n<html lang="en">\n<head>\n<title>Old</title>\n<style>\n'
        "body { font: 16px/1.5 system-ui, sans-serif; color: #1c2430; background: #fff;"
    )
    WRITERS["out.html"]("old.html")


@pytest.mark.parametrize("command", ["oscillator --input force --output x", "modes"])
def test_another_kind_of_model_is_refused_before_the_fit(command, capsys):
    linkfit.save(ARM, "fit.linkfit")
    assert main(["fit", *command.split(), "unread.csv", "-o", "fit.linkfit"]) == 2
    assert "holds a robot" in capsys.readouterr().err


def test_a_robot_is_not_saved_over_modes():
    write_sections("fit.linkfit", {"modes": Section({})})
    refused(WRITERS["out.linkfit"], "fit.linkfit", "holds modes")


def test_a_urdf_export_lists_the_meshes_that_it_leaves_behind():
    shapes = "".join(
        f'<visual><geometry><mesh filename="{name}"/></geometry></visual>'
        for name in ("a.stl", "package://arm/b.stl")
    )
    text = (CASES / "prismatic.urdf").read_text()
    Path("arm.urdf").write_text(text.replace("</link>", f"{shapes}</link>", 1))
    Path("a.stl").touch()
    Path("sub").mkdir()
    assert not linkfit.export("arm.urdf", "beside.urdf").uncarried
    assert linkfit.export("arm.urdf", "sub/arm.urdf").uncarried[0].endswith(": a.stl")


@pytest.mark.parametrize("named", ['<mujoco model="arm">', "<mujoco>"])
def test_a_model_with_no_record_of_its_includes_spares_them_too(named):
    pytest.importorskip("mujoco")
    link = '<body name="b"><joint name="j"/><geom size="0.1"/></body>'
    Path("arm.xml").write_text(f"{named}<worldbody>{link}</worldbody></mujoco>")
    Path("main.xml").write_text('<mujoco><include file="arm.xml"/><option/></mujoco>')
    robot = linkfit.load("main.xml")
    forgetful = replace(robot.mechanism, included=frozenset())
    linkfit.save(replace(robot, mechanism=forgetful), "a.linkfit")
    refused(lambda path: linkfit.export("a.linkfit", path, "mjcf"), "arm.xml", "it included")
    for _ in range(2):
        linkfit.export("a.linkfit", "main.xml", "mjcf")
    assert linkfit.load("main.xml").joint_names == ["j"]


@pytest.mark.parametrize("prose", ["Notes, Monday\nCall Ann, then Bob.\n", "Dear Ann, hello\n"])
def test_prose_with_commas_is_no_table(tmp_path, prose):
    (tmp_path / "notes.txt").write_text(prose)
    with pytest.raises(LinkfitError, match="another kind"):
        check_output(tmp_path / "notes.txt")


def test_a_path_through_a_missing_folder(tmp_path):
    write_table(tmp_path / "in.csv", TABLE)
    with pytest.raises(LinkfitError, match="also an input"):
        check_output(tmp_path / "nope/../in.csv", [tmp_path / "in.csv"])
    with pytest.raises(LinkfitError, match="does not exist"):
        check_output(tmp_path / "nope/../in.csv")


def test_an_old_file_that_cannot_be_put_back_is_kept(tmp_path, monkeypatch):
    move = Path.replace

    def only_aside(source, target):
        if source.name.startswith("."):
            raise OSError(5, "Input/output error")
        return move(source, target)

    monkeypatch.setattr(Path, "replace", only_aside)
    with pytest.raises(LinkfitError, match="kept as"), Job() as job:
        for name in "ab":
            (tmp_path / name).write_text(name)
            job.stage(tmp_path / name, [b"new"])
        job.commit()
    assert sorted(file.read_text() for file in tmp_path.iterdir()) == ["a", "b"]

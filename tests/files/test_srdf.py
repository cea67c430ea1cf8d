import pytest
from fixtures.meshes import arm, write

import linkfit


def pair(first, second, tag="disable_collisions"):
    return f'<{tag} link1="{first}" link2="{second}" reason="Never"/>'


KNOWN = pair("base", "upper") + pair("fore", "upper")


def unchecked(folder, content, name="arm", file="arm.srdf"):
    text = f'<robot name="{name}" xmlns:xacro="http://www.ros.org/wiki/xacro">{content}</robot>'
    robot = linkfit.load(write(folder / "arm.urdf", arm()), srdf=write(folder / file, text))
    return robot.mechanism.unchecked and {" ".join(sorted(p)) for p in robot.mechanism.unchecked}


def test_disabled_pairs_are_unchecked(tmp_path):
    assert unchecked(tmp_path, KNOWN) == {"base upper", "fore upper"}


def test_a_link_is_exempt_but_for_enabled_pairs_and_disabling_comes_last(tmp_path):
    content = pair("fore", "base") + '<disable_default_collisions link="fore"/>'
    content += pair("upper", "fore", "enable_collisions") + pair(
        "base", "fore", "enable_collisions"
    )
    assert unchecked(tmp_path, content) == {"base fore", "fore tool0"}


def test_one_in_xacro_is_expanded(tmp_path):
    pytest.importorskip("xacro")
    content = '<xacro:property name="last" value="fore"/>' + pair("base", "${last}")
    assert unchecked(tmp_path, content, file="arm.srdf.xacro") == {"base fore"}


@pytest.mark.parametrize(
    ("content", "name", "words"),
    [(KNOWN + pair("fore", "hand"), "arm", "no link hand"), (KNOWN, "kr6", "is for kr6")],
)
def test_a_doubt_is_named(tmp_path, content, name, words):
    with pytest.warns(linkfit.LinkfitWarning, match=words):
        assert unchecked(tmp_path, content, name) == {"base upper", "fore upper"}


def test_one_without_pairs_leaves_the_usual_choice(tmp_path):
    with pytest.warns(linkfit.LinkfitWarning, match="no pair"):
        assert unchecked(tmp_path, '<group name="all"/>') is None


@pytest.mark.parametrize(
    ("content", "name", "words"),
    [
        (pair("base", "link_1") + pair("link_1", "link_2"), "arm", "another robot.*link_1, link_2"),
        (KNOWN + pair("fore", "hand"), "kr6", "another robot, kr6.*hand"),
        ('<link name="base"/>', "arm", "no SRDF"),
        ('<disable_collisions link1="base"/>', "arm", "line 1.*link2"),
        (KNOWN + "<xacro:hand/>", "arm", "unexpanded xacro"),
        ("<group>", "arm", "not well-formed"),
    ],
)
def test_a_wrong_file_is_refused(tmp_path, content, name, words):
    with pytest.raises(linkfit.LinkfitError, match=f"arm.srdf.*{words}"):
        unchecked(tmp_path, content, name)

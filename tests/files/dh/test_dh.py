from math import cos, inf, pi, radians, sin

import numpy as np
import pytest
from fixtures.arms import tool_pose
from hypothesis import given, strategies as st

from linkfit.errors import LinkfitError
from linkfit.files.dh import dh_mechanism, parse_dh
from linkfit.files.robots import read_mechanism
from linkfit.robot.chain import make_chain
from linkfit.robot.description import Setup


def chain_of(mechanism):
    return make_chain(mechanism, Setup("base", "tool"))


def textbook(a, alpha, d, theta, modified):
    ct, st, ca, sa = cos(theta), sin(theta), cos(alpha), sin(alpha)
    if modified:
        top = [[ct, -st, 0, a], [st * ca, ct * ca, -sa, -d * sa], [st * sa, ct * sa, ca, d * ca]]
    else:
        top = [[ct, -st * ca, st * sa, a * ct], [st, ct * ca, -ct * sa, a * st], [0, sa, ca, d]]
    return np.array([*top, [0, 0, 0, 1]])


VALUES = st.floats(-3, 3) | st.sampled_from([0.0, pi / 2, -pi / 2, pi])


@given(st.lists(st.tuples(*[VALUES] * 5, st.sampled_from("RP")), min_size=1, max_size=7))
@pytest.mark.parametrize("modified", [False, True])
def test_poses_are_the_textbook_product(modified, rows):
    table, expected = [], np.eye(4)
    for a, alpha, d, theta, q, kind in rows:
        table.append({"a": a, "alpha": alpha, "d": d, "theta": theta, "type": kind})
        moved = (d + q, theta) if kind == "P" else (d, theta + q)
        expected = expected @ textbook(a, alpha, *moved, modified)
    chain = chain_of(dh_mechanism(table, modified=modified))
    np.testing.assert_allclose(tool_pose(chain, [row[4] for row in rows]), expected, atol=1e-11)


def test_the_ur5e_table_gives_the_built_in_arm(tmp_path):
    (tmp_path / "ur.txt").write_text(
        "# standard DH\na d alpha\n0 0.1625 π/2\n-0.425 0 0\n-0.3922 0 0\n"
        "0 0.1333 π/2\n0 0.0997 -π/2\n0 0.0996 0\n",
        encoding="utf-8-sig",
    )
    typed = chain_of(read_mechanism(tmp_path / "ur.txt"))
    built_in = make_chain(read_mechanism("ur5e"), Setup("base", "tool0"))
    q = [0.3, -1.0, 1.2, 0.5, -2.0, 0.9]
    np.testing.assert_allclose(tool_pose(typed, q), tool_pose(built_in, q), atol=1e-14)


SPELLINGS = [
    "standard DH\n```\ntype,a,alpha,d,theta\n,cm,[deg],in,deg\n"
    "R,40,90,0.25 m,-45\nP,0,0,10/2.54,0\n```\n",
    "# standard DH\na,alpha,d,theta,type\n0.4,pi/2,0.25,-pi/4,R\n0,0,0.1,0,P\n",
    "My arm;;\r\nConvention: Classic;;\r\n\r\nJoint;A (m);Alpha (°);D (m);Theta (°);Type\r\n"
    "1;0,4;90;0,25;-45;revolute\r\n;;;;;\r\n2;0;0;0,1;0;Prismatic\r\n",
    "standard\na_mm\talpha_deg\td_mm\ttheta_deg\n400\t90\t250\tq1 - 45\n0\t0\t100 + q2\t0\n",
    "Standard DH table\n| i | θ_i | d_i | a_i | α_i |\n|---|---|---|---|---|\n"
    "| 1 | θ1* − 45° | 25 cm | 400 mm | 90° |\n| 2 | 0 | d2* + 0.1 m | 0 | 0 |\n",
    "# DH (standard)\n# lengths in mm, angles in degrees\n"
    "a    alpha  d    offset  type\n400  90     250  -45     r  # waist\n0  0  100  0  p\n",
    "# Denavit-Hartenberg, standard, not modified\n"
    "a [m] alpha [rad] d [m] theta [rad] type\n.4 0.5pi .25 -45 deg R\n0 0 1e-1 - P\n",
    "standard DH\n# a mm  alpha deg  d mm  theta deg\n400  90  250  q1 - 45\n0  0  100 + q2  0\n",
    "a(i)\talpha(i)\td(i)\ttheta(i)\ttype\tmax\ncm\tdeg\tcm\tdeg\n"
    "40\t90\t25\t-45\tR\t # free\n0\t0\t10\t0\tP\t\n# standard DH\n",
    '# standard\n"a","alpha","d","theta","type",\n'
    '"0,4","=PI()/2","0,25","-pi/4","R",\n0,0,.1,,P,\n',
]


@pytest.mark.parametrize("text", SPELLINGS)
def test_tables_as_people_type_them(text):
    chain = chain_of(parse_dh(text, "arm.dh"))
    expected = textbook(0.4, pi / 2, 0.25, 0.3 - pi / 4, False) @ textbook(0, 0, 0.3, 0, False)
    assert chain.joint_names == ("joint1", "joint2")
    np.testing.assert_allclose(tool_pose(chain, [0.3, 0.2]), expected, atol=1e-14)


def test_limits_follow_each_joints_type_and_a_row_without_a_variable_is_fixed():
    chain = chain_of(
        parse_dh(
            "name,a(i-1) [m],alpha(i-1),d [m],theta,min [deg/mm],max [deg/mm],"
            "velocity [deg/s or mm/s],effort [Nm]\n"
            "waist,0,0,0,-q1,-170,90,180,40\nlift,0.3,0,q2,0,0,250,-,-\nspin,0,0,0,q3,,,,\n"
            "flange,0,0,0.1,0,,,,\n",
            "arm.csv",
            convention="modified",
        )
    )
    assert chain.joint_names == ("waist", "lift", "spin")
    np.testing.assert_allclose(chain.lower, [radians(-170), 0, -inf])
    np.testing.assert_allclose(chain.upper, [pi / 2, 0.25, inf])
    np.testing.assert_allclose(chain.velocity_limit, [pi, inf, inf])
    np.testing.assert_allclose(chain.effort_limit, [40, inf, inf])
    position = tool_pose(chain, [pi / 2, 0.2, 0])[:3, 3]
    np.testing.assert_allclose(position, [0, -0.3, 0.3], atol=1e-15)


HEAD = "# standard DH\na,alpha,d,theta"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a,alpha,d\n1,0,0", "which DH convention"),
        ("# Our standard arm\na,alpha,d\n1,0,0", "which DH convention"),
        ("# standard DH\na_{i-1},alpha_{i-1},d_i\n1,0,0", "both standard and modified"),
        (f"{HEAD}\n425,0,0,0", "line 3: a '425' looks like millimetres"),
        (f"{HEAD}\n0.4,90,0,0", "alpha '90' looks like degrees"),
        (f"{HEAD},lower,upper\n0.4,0,0,0,-170,170", "lower '-170' looks like degrees"),
        (f"{HEAD},lower,upper\n0.4,0,0,0,1,-1", "swapped"),
        (f"{HEAD} [deg]\n0.4,3,0,0", "alpha '3' has no unit"),
        (f"{HEAD} [deg]\n0.4,0,0,pi/2", "looks like radians"),
        (f"{HEAD} [rad]\n0.4,0,0,90", "its unit is radians"),
        (f"{HEAD} [grad]\n0.4,0,0,1", "no DH column 'theta .grad.'"),
        (f"{HEAD},sign\n0.4,0,0,0,-1", "no DH column 'sign'"),
        (f"{HEAD}\n90deg,0,0,0", "a unit of angle"),
        (f"{HEAD}\nL1,0,0,0", "a 'L1' is not a number"),
        (f"{HEAD}\n0.4,0,d1,q1", "d 'd1' is a symbol"),
        (f"{HEAD}\n0.4,0,0,2*q1", "not a number"),
        (f"{HEAD}\nlen('a'),0,0,0", "not a number"),
        (f"{HEAD}\n9**9**9,0,0,0", "not a number"),
        (f"{HEAD}\n0.4,0,0,0\n#DIV/0!,0,0,0", "line 4: a '#DIV/0!' is not a number"),
        (f"{HEAD}\n1/0,0,0,0", "not a number"),
        (f"{HEAD}\n0.4,0,0,nan", "not a number"),
        (f"{HEAD}\ninf,0,0,0", "not finite"),
        (f"{HEAD}\n,0,0,0", "gives no value"),
        (f"{HEAD}\n(0.4),0,0,0", "not a number"),
        (
            "# standard DH\njoint,a,alpha,d\n1,0.4,0,0\nTotal,0.4,0,0",
            "'Total' looks like a summary",
        ),
        (f"{HEAD}\n0,4,0,0,0", "has 5 cells"),
        (f"{HEAD}\n0.4,0,0", "has 3 cells"),
        (f"{HEAD},name\n1,0,0,0,x\n1,0,0,0,x", "named 'x' too"),
        (f"{HEAD},type\n1,0,0,0,ball", "'ball' is no joint type"),
        (f"{HEAD}\n0.3 + 5mm,0,0,0", "not a number"),
        ("# standard DH\na [mm];alpha;d [mm]\n1.200;0;42,5", "thousands"),
        (f"{HEAD}\n0,90deg,0,0\n0,2,0,0", "line 4: alpha '2' has no unit"),
        (HEAD, "no rows"),
        ("# standard DH\na [mm];alpha;d\n1,200;0;0", "thousands"),
        ("# standard DH\nalpha,d,theta\n0,0,0", "needs a"),
    ],
)
def test_doubtful_tables_get_a_message(text, message):
    with pytest.raises(LinkfitError, match=f"^arm.dh.*{message}"):
        parse_dh(text, "arm.dh")


def test_rows_in_python_must_name_their_values():
    with pytest.raises(LinkfitError, match="row 1: name the values"):
        dh_mechanism([(0.4, 0, 0, 0)], modified=False)


@pytest.mark.parametrize(
    "head",
    [
        "Standard DH parameters (mm, deg)\na,alpha,d",
        "# standard DH, a and d in mm, alpha in degrees\na,alpha,d",
        "# standard DH\naMm,alphaDeg,dMm",
        "# standard DH\naᵢ（mm）,αᵢ（º）,dᵢ（mm）",
    ],
)
def test_units_in_titles_and_names(head):
    mount = parse_dh(f"{head}\n4,30,0\n", "arm.dh").joints["tool_mount"].T_parent_child
    assert (mount[0, 3], mount[2, 1]) == pytest.approx((0.004, 0.5))


def test_a_title_and_a_header_must_agree():
    with pytest.raises(LinkfitError, match="its unit is not mm"):
        parse_dh("# standard DH\n# units: mm, deg\na [m],alpha,d\n0.4,90,5\n", "arm.dh")


@pytest.mark.parametrize(
    "header, first, second, cause",
    [
        ("theta", "q2", "-q2", "variable of an earlier row"),
        ("theta", "theta_1", "theta1* + pi", "variable of an earlier row"),
        ("theta", "q2", "q1", "below number 2"),
        ("i,notes", "2,elbow", "1,waist", "below number 2"),
        ("name", "J2", "J1", "below number 2"),
    ],
)
def test_rows_out_of_order_and_coupled_ones_are_refused(header, first, second, cause):
    text = f"# standard DH\na,alpha,d,{header}\n0.3,0,0,{first}\n0.4,0,0,{second}\n"
    with pytest.raises(LinkfitError, match=f"line 4.*{cause}"):
        parse_dh(text, "arm.csv")


def test_angles_and_slides_may_be_numbered_apart():
    text = "# standard DH\na,alpha,d,theta\n0.3,0,0,th1\n0.4,0,0,th2\n0,0,d1*,0\n"
    tool = tool_pose(chain_of(parse_dh(text, "arm.csv")), [0, pi / 2, 0.1])
    np.testing.assert_allclose(tool[:3, 3], [0.3, 0.4, 0.1])

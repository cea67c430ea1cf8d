"""Which columns of a table hold a position and an orientation, going by their names."""

import re
from dataclasses import dataclass

import numpy as np

from linkfit.errors import LinkfitError
from linkfit.files import units
from linkfit.files.columns import headings
from linkfit.files.columns.labels import is_label
from linkfit.files.columns.makers import evident_maker
from linkfit.files.table import Table
from linkfit.files.table.cells import is_number
from linkfit.files.table.headers import Column, name_key, quoted_headers
from linkfit.robot.frames import ROUNDING

# Words that say whose pose it is. Others, as in force_x, say that it is something else.
_OWNER = "(?:tcp|tool|tip|target|goal|eef?|endeffector|flange|hand|pose|cart|cartesian|base|world)"
_OWNERS = f"{_OWNER}{{0,3}}"
_AXIS = "(?P<part>[xyz])"
_ORIENTATIONS = ("quaternion", "matrix", "roll-pitch-yaw", "rotation vector", "direction")
_SPELLINGS = {
    "position": (
        f"(?:.*(?:position|translation|pos)|{_OWNERS}(?:p|t|trans|loc|location|point)?){_AXIS}",
        f"{_AXIS}(?:pos|position|{_OWNER})",
    ),
    "quaternion": (
        f"(?:.*(?:orientation|quaternion|quat|rotation)|{_OWNERS}(?:q|rot|ori|o))(?P<part>[xyzw])",
        "(?P<part>[xyzw])(?:q|quat)",
        "q(?P<part>[ijkr])",
    ),
    "roll-pitch-yaw": (f"(?:.*(?:rpy|euler|orientation)|{_OWNERS})(?P<part>roll|pitch|yaw)",),
    "rotation vector": (f"{_OWNERS}(?:rv|rvec|rotvec|rotationvector){_AXIS}",),
    "direction": (f"{_OWNERS}(?:d|dir|direction|approach|toolaxis|zaxis){_AXIS}",),
    "matrix": ("(?:r|m|t|h|rot|rotation|matrix|pose)(?P<part>[0-4][0-4])",),
}
_PARTS = {
    "position": tuple("xyz"),
    "quaternion": tuple("xyzw"),
    "roll-pitch-yaw": ("roll", "pitch", "yaw"),
    "rotation vector": tuple("xyz"),
    "direction": tuple("xyz"),
    "matrix": tuple(f"{row}{column}" for row in "012" for column in "012"),
}
_ORIENTATION_LIKE = re.compile(
    rf"{_OWNERS}(?:[abcwpruvijk]|[rnaweq][xyz]|[qer][0-4]|qw|alpha|beta|gamma|phi|theta|psi)"
    "|.*(?:roll|pitch|yaw|euler|rpy|rot|orient|quat|angle|axis|normal|heading|tilt).*"
    "|.*(?:attitude|azimuth|elevation|direction|approach|matrix|winkel|drehung|neigung).*"
)
_BETWEEN_NUMBERS = re.compile(r"[\s,;=°()\[\]{}]+")
_NAMES_ORIENTATION = re.compile(rf"{_OWNERS}(?:orientation|rotation|quat(?:ernion)?|rpy|euler)")
_POSITION = {"position", "positions", "pos", "pose", "poses"}
_SAMPLE_ROWS = 20  # Enough to see what a column of text holds.
_NAMING = (
    "Name them in the header or with `columns=`: qx,qy,qz,qw (a quaternion, in the file's order), "
    "roll,pitch,yaw (about fixed x, y, z), rvx,rvy,rvz (a rotation vector, as on a UR), "
    "r11,...,r33 (a matrix) or dx,dy,dz (the tool's z axis)"
)


@dataclass(frozen=True)
class PoseColumns:
    """`form` names what `orientation` holds, or is 'position' if it is empty.

    `bottom` is the last row of a 4 x 4 matrix, and `ignored` the numbers that have no use.
    `others` has the columns of each further orientation, by its form.
    """

    position: list[Column]
    form: str
    orientation: list[Column]
    bottom: list[Column]
    ignored: list[Column]
    others: dict[str, list[Column]]


def find_pose_columns(table: Table, position_only: bool | None = False) -> PoseColumns:
    """The pose's columns. What may be an orientation, but is not understood, is an error."""
    found = _by_kind(table)
    bottom = _split_matrix(found)
    if any(part not in found["position"] for part in "xyz"):
        axes = [c for c in table.columns if name_key(c.without_suffix().name) in tuple("xyz")]
        if marked := [column for column in axes if not _is_of_a_pose(column)]:
            raise headings.not_meant(table, marked, "marks no position")
        raise table.error(
            f"the table needs columns x, y and z, but has {quoted_headers(table.columns)}. "
            f"Name them in the header or with `columns=`.{_maker_hint(table)}"
        )
    position = [found["position"][part] for part in "xyz"]
    whole = [form for form in _ORIENTATIONS if set(_PARTS[form]) <= set(found[form])]
    axes = list(found["direction"].values())
    if "direction" in whole and not position_only and _may_be_offsets(table, axes):
        whole.remove("direction")
        if not whole:
            raise table.error(
                f"{quoted_headers(axes)} look like offsets or deviations. If they are the tool's "
                "direction, name them dir_x,dir_y,dir_z in the header or with `columns=`. If not, "
                "name them _ there."
            )
    form = whole[0] if whole and not position_only else "position"
    orientation = [] if form == "position" else [found[form][part] for part in _PARTS[form]]
    if any(map(headings.is_intended, position + orientation)):
        for part in (position, orientation):
            if part and headings.MEASURED.intersection(headings.marks(part[0])):
                raise headings.not_meant(table, part, "marks another pose than the target")
    spare = [] if position_only else whole[1:]
    others = {other: [found[other][part] for part in _PARTS[other]] for other in spare}
    used = {c.index for part in (position, orientation, bottom, *others.values()) for c in part}
    unused = [c for c in table.columns if c.index not in used and not is_label(c)]
    ignored = list(filter(table.is_numeric, unused))
    if form in ("position", "direction") and not position_only:
        partial = [c for kind in _ORIENTATIONS for c in found[kind].values() if c.index not in used]
        unused = [c for c in unused if not headings.motion_level_above(c)]
        suspects = _suspects(table, unused, any_three=form == "position")
        if suspects or partial:
            optional = position_only is not None
            drop = " For the position alone, give `position_only=True`." if optional else ""
            raise table.error(
                f"{quoted_headers(suspects or partial)} may be an orientation, but the names leave "
                "open which kind and in which order (a quaternion may be xyzw or wxyz)."
                f"{_lacking(found)}{_maker_hint(table)} {_NAMING}.{drop}"
            )
    bottom = bottom if form == "matrix" else []
    return PoseColumns(position, form, orientation, bottom, ignored, others)


def unnamed_columns(table: Table) -> LinkfitError:
    """The error for a table without a header whose numbers could mean several things."""
    return table.error(
        f"there are {len(table.columns)} columns and no header, so their meaning and order "
        f"(a quaternion may be xyzw or wxyz) are unknown. {_NAMING}; and x,y,z for the position. "
        "For poses from a robot's controller, give `maker=`."
    )


def _by_kind(table: Table) -> dict[str, dict[str, Column]]:
    found: dict[str, dict[str, Column]] = {kind: {} for kind in _SPELLINGS}
    for column in map(Column.without_suffix, filter(_is_of_a_pose, table.columns)):
        key = _key_under_labels(column)
        for kind, patterns in _SPELLINGS.items():
            if match := next(filter(None, (re.fullmatch(p, key) for p in patterns)), None):
                part = dict(zip("ijkr", "xyzw", strict=True)).get(match["part"], match["part"])
                if part in found[kind]:
                    raise table.twice(found[kind][part], column, f"the {kind}'s {part}")
                found[kind][part] = column
                break
    if len(found["quaternion"]) == 3 and (scalar := table.find("w")):
        found["quaternion"].setdefault("w", scalar)
    return found


def _key_under_labels(column: Column) -> str:
    """The x under 'Orientation' is orientation.x."""
    key, above = name_key(column.name), headings.marks(column)
    if key not in tuple("xyzw") or _POSITION.intersection(above):
        return key
    if {"rotation", "vector"} <= set(above):
        return f"rotationvector{key}"
    return f"orientation{key}" if headings.ORIENTATION.intersection(above) else key


def _is_of_a_pose(column: Column) -> bool:
    """Under 'Force' or 'Error', the names of a pose's parts are those of something else."""
    above = headings.marks(column)
    if any(map(headings.DERIVED.fullmatch, above)):
        return False
    is_other = (headings.QUANTITY_WORDS - {"current"}).intersection(above)
    return not is_other or bool(_POSITION.intersection(above) or "angle" in " ".join(above))


def _may_be_offsets(table: Table, axes: list[Column]) -> bool:
    """Whether columns called dx, dy, dz have a unit, or sizes that nobody gives a direction."""
    if not all(re.search("d[xyz]$", name_key(column.name)) for column in axes):
        return False
    if any(units.is_unit(column.evident_unit()) for column in axes):
        return True
    vectors = table.numbers(axes)
    vectors = vectors[np.isfinite(vectors).all(axis=1) & vectors.any(axis=1)]
    lengths = np.linalg.norm(vectors, axis=1)
    if len(lengths) > 1 and np.ptp(lengths) <= ROUNDING * lengths.max():
        return False
    is_unit = np.abs(lengths - 1) <= ROUNDING
    is_typed = np.abs(vectors).max(axis=1) % 1 == 0  # As in 0,0.2,-1 or 0,0,2.
    return bool(2 * np.count_nonzero(is_unit | is_typed) < len(vectors))


def _split_matrix(found: dict[str, dict[str, Column]]) -> list[Column]:
    """Count matrix entries from 0, take the last column as position, return the last row."""
    first = 0 if any("0" in part for part in found["matrix"]) else 1
    entries = {
        f"{int(part[0]) - first}{int(part[1]) - first}": column
        for part, column in found["matrix"].items()
    }
    found["matrix"] = entries
    if not found["position"]:
        found["position"] = {
            axis: entries[f"{row}3"] for row, axis in enumerate("xyz") if f"{row}3" in entries
        }
    bottom = [entries[f"3{column}"] for column in range(4) if f"3{column}" in entries]
    return bottom if len(bottom) == 4 else []


def _suspects(table: Table, unused: list[Column], any_three: bool) -> list[Column]:
    """Those of the `unused` columns that may hold an orientation, or a part of one."""
    numeric, suspects = [], []
    for column in map(Column.without_suffix, unused):
        key = name_key(column.name)
        by_name = bool(_ORIENTATION_LIKE.fullmatch(key))
        if table.is_numeric(column):
            numeric.append(column)
            suspect = by_name or units.quantity_of(column.unit) == "angle"
        else:
            cells = [str(cell) for cell in table.cells[column.index][:_SAMPLE_ROWS] if cell]
            counts = [sum(map(is_number, _BETWEEN_NUMBERS.split(cell))) for cell in cells]
            in_words = bool(cells and _NAMES_ORIENTATION.fullmatch(key))
            suspect = in_words or min(counts, default=0) >= 3 or (by_name and any(counts))
        if suspect:
            suspects.append(column)
    # Three numbers are enough for an orientation, whatever they are called.
    return numeric if any_three and len(numeric) >= 3 else suspects


def _lacking(found: dict[str, dict[str, Column]]) -> str:
    """A sentence on an orientation that lacks just one column, or ''."""
    for form in _ORIENTATIONS:
        missing = [part for part in _PARTS[form] if part not in found[form]]
        if len(missing) == 1 and form != "matrix":
            return f" As a {form}, it lacks the column for {missing[0]}."
    return ""


def _maker_hint(table: Table) -> str:
    if maker := evident_maker(table):
        return f" If they are from a {maker.key.upper()} controller, give `maker={maker.key!r}`."
    return ""

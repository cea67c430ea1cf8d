"""Tables of tool poses."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from linkfit.files import units
from linkfit.files.columns import rotations
from linkfit.files.columns.angle_order import stated_angle_order
from linkfit.files.columns.headings import check_understood
from linkfit.files.columns.joints import unit_names
from linkfit.files.columns.labels import read_labels
from linkfit.files.columns.makers import Maker, evident_maker, with_plain_names
from linkfit.files.columns.pose_columns import PoseColumns, find_pose_columns, unnamed_columns
from linkfit.files.columns.pose_frame import PoseFrame, check_tool, find_frame
from linkfit.files.table import Table
from linkfit.files.table.formats import read_table
from linkfit.files.table.headers import Column, quoted_headers
from linkfit.network.backends.simd.batches import in_blocks
from linkfit.robot import plausible
from linkfit.robot.chain import link_frames
from linkfit.robot.robot import Robot
from linkfit.storage import PathLike

_BY_ROWS = [f"m{row}{column}" for row in "1234" for column in "1234"]
_LAST_ROW = (0.0, 0.0, 0.0, 1.0)
_LAST_ROW_TOLERANCE = 1e-6  # Single precision passes, and no real position does.
_ANGLE_FORMS = ("roll-pitch-yaw", "rotation vector")
_AGREEMENT = 0.03  # Between entries of two rotations, each of which was typed with two decimals.
_CONTROLLER = re.compile(r"pendant|polyscope|urscript|rtde|smartpad|controller|actual.?tcp", re.I)
_BLOCK_ROWS = 8192  # Converted at a time, so that intermediate arrays stay small and in the cache.


@dataclass(frozen=True, eq=False)
class PoseTable:
    """`targets` is (rows, 4, 4), or (rows, 3) with or without a unit `direction` (rows, 3).

    Lengths are in metres. A row with a gap, or whose orientation is no rotation, is all NaN.
    The targets are in the robot's base, and the file had them in the link `frame`. `lines` are the
    rows' line numbers. `notes` say what was assumed, and `facts` what was read.
    """

    targets: np.ndarray
    direction: np.ndarray | None
    form: str
    labels: dict[str, np.ndarray]
    lines: np.ndarray
    notes: list[str]
    frame: str
    facts: list[str]
    #: The size in metres of the unit that the positions were taken in.
    metres: np.ndarray

    @property
    def positions(self) -> np.ndarray:
        return self.targets if self.targets.ndim == 2 else self.targets[:, :3, 3]


def farthest(robot: Robot) -> float:
    """A bound on the tool's distance from the base's origin, in metres."""
    return robot.reach + float(np.linalg.norm(robot.chain.bodies[0].T_parent_body[:3, 3]))


def read_pose_table(
    path: PathLike, expect: Sequence[str], columns: Sequence[str] | None, maker: Maker | None
) -> tuple[Table, bool]:
    """A table that may hold poses, with the user's and the maker's names for its columns applied.

    The flag says whether, before that, it looked like a controller's.
    """
    table = read_table(path, columns or expect)
    words = [*table.remarks.values(), *(column.header for column in table.columns)]
    from_pendant = evident_maker(table) is not None or any(map(_CONTROLLER.search, words))
    if columns is not None:
        table = table.renamed(columns)
        # Numbers that the user has ignored are no longer suspected of being an orientation.
        kept = (c for c in table.columns if c.header or not table.is_numeric(c))
        table = replace(table, columns=tuple(kept))
    return with_plain_names(table, maker), from_pendant


def read_poses(
    table: Table,
    robot: Robot,
    *,
    length_unit: str | None = None,
    angle_unit: str | None = None,
    maker: Maker | None = None,
    from_pendant: bool = False,
    position_only: bool | None = False,  # None, where the job has no such option.
    unknown_frame: bool = False,
    unknown_tool: bool = False,
) -> PoseTable:
    """The poses in `table`. `from_pendant` is the flag of `read_pose_table`."""
    if not table.named and len(table.columns) == 4:
        table = _one_matrix_a_row(table)
    notes = []
    if not table.named:
        table = table.renamed(names := _evident_names(table, maker))
        notes.append(f"{table.path} has no header. Its columns were read as {','.join(names)}.")
    columns = find_pose_columns(table, position_only)
    if columns.ignored and not position_only:
        ignored = quoted_headers(columns.ignored)
        notes.append(f"{table.path}: these columns were not used: {ignored}.")

    check_tool(table, robot, unknown=unknown_tool)
    for part in (columns.position, columns.orientation):
        check_understood(table, part, _frame_words(robot, part, unknown_frame))
    table = table.about("tool")
    used = columns.position + columns.orientation + columns.bottom
    values = table.numbers(used)
    positions, orientation, bottom = np.split(values, [3, 3 + len(columns.orientation)], axis=1)
    direction, form = None, columns.form
    with np.errstate(all="ignore"):  # Overflow and infinity end as NaN, in that row alone.
        metres = table.unit_size(columns.position, "length", length_unit)
        if metres is None:
            metres = _proved_length(table, positions, farthest(robot), maker, unknown_frame)
        frame = PoseFrame("an unknown frame")
        if not unknown_frame:
            # Few but Universal Robots write rotation vectors.
            from_pendant |= columns.form == "rotation vector"
            in_mm = units.size("mm", "length") in metres
            frame = find_frame(table, robot, maker, from_pendant=from_pendant, in_mm=in_mm)
        targets = np.multiply(positions, metres, out=positions)
        facts = [f"positions in {unit_names(metres, 'length')}"]
        if columns.form in _ANGLE_FORMS:
            radians = _angle_size(table, columns, orientation, angle_unit, maker, metres)
            orientation = orientation * radians
            if form == "roll-pitch-yaw":
                form = stated_angle_order(table, maker)
            facts.append(f"{form} in {unit_names(radians, 'angle')}")
        else:
            facts.append("no orientation" if columns.form == "position" else columns.form)
        if columns.form == "direction":
            direction = rotations.unit_vectors(orientation)
        elif columns.form != "position":
            targets = _poses(form, orientation, targets, bottom)
            _check_agreement(table, columns, targets[:, :3, :3])
        if (T := frame.T_base_link) is not None:
            targets = T @ targets if targets.ndim == 3 else targets @ T[:3, :3].T + T[:3, 3]
            direction = None if direction is None else direction @ T[:3, :3].T
    targets, lines = _blank_bad_rows(targets, direction), table.lines[: len(values)]
    facts.append(f"of {robot.tip} in {frame.link}")
    facts += table.unread_facts()
    labels = read_labels(table, used)
    return PoseTable(
        targets, direction, columns.form, labels, lines, notes, frame.link, facts, metres
    )


def _frame_words(robot: Robot, columns: Sequence[Column], unknown_frame: bool) -> list[str]:
    """What a label over `columns` may say of frames. `find_frame` heeds the fixed links' names."""
    links = link_frames(robot.mechanism, robot.setup) if columns and columns[0].headings else {}
    fixed = [link for link, frame in links.items() if frame.body < 0]
    above = re.findall(r"\w+", columns[0].full_name.lower()) if links else []
    named = [link for link in fixed if link.lower() in above]
    return [robot.name, robot.tip, *named, *(["frame"] if named or unknown_frame else [])]


def pose_columns(poses: np.ndarray) -> dict[str, np.ndarray]:
    """The columns x, y, z, qx, qy, qz, qw of `poses` (rows, 4, 4)."""
    values = np.empty((7, len(poses)))
    for rows in _blocks(len(poses)):
        values[:3, rows] = poses[rows, :3, 3].T
        values[3:, rows] = rotations.to_quaternion_xyzw(poses[rows, :3, :3]).T
    return dict(zip(("x", "y", "z", "qx", "qy", "qz", "qw"), values, strict=True))


def _blocks(rows: int) -> list[slice]:
    return [slice(start, start + _BLOCK_ROWS) for start in range(0, rows, _BLOCK_ROWS)]


def _poses(
    form: str, orientation: np.ndarray, positions: np.ndarray, bottom: np.ndarray
) -> np.ndarray:
    poses = np.empty((len(positions), 4, 4))

    def convert(start: int, stop: int) -> None:
        block = poses[start:stop]
        with np.errstate(all="ignore"):  # A thread does not inherit this.
            block[:, :3, :3] = rotations.to_matrices(form, orientation[start:stop])
        block[:, :3, 3], block[:, 3] = positions[start:stop], _LAST_ROW

    in_blocks(convert, len(poses), _BLOCK_ROWS, threads=None)
    if bottom.size:
        # A transposed matrix has a valid rotation too; only its last row gives it away.
        poses[~_is_last_row(bottom)] = np.nan
    return poses


def _is_last_row(values: np.ndarray) -> np.ndarray:
    return np.abs(values - _LAST_ROW).max(axis=1) <= _LAST_ROW_TOLERANCE


def _blank_bad_rows(targets: np.ndarray, direction: np.ndarray | None) -> np.ndarray:
    if direction is None and np.isfinite(targets).all():  # Far quicker than row by row.
        return targets
    good = np.isfinite(targets).reshape(len(targets), -1).all(axis=1)
    if direction is not None:
        good &= np.isfinite(direction).all(axis=1)
    targets[~good] = np.nan
    return targets


def _evident_names(table: Table, maker: Maker | None) -> Sequence[str]:
    """Names for a table without a header, where its numbers leave no doubt."""
    width = len(table.columns)
    if width == 3:
        return ["x", "y", "z"]
    if maker and width == 3 + len(maker.orientation):
        return ["x", "y", "z", *maker.orientation.values()]
    if width == 16:
        values = table.numbers(table.columns)
        as_rows, as_columns = _is_last_row(values[:, 12:]), _is_last_row(values[:, 3::4])
        if as_rows.mean() > max(0.5, as_columns.mean()):
            return _BY_ROWS
        if as_columns.mean() > max(0.5, as_rows.mean()):
            return [f"m{row}{column}" for column in "1234" for row in "1234"]
    raise unnamed_columns(table)


def _one_matrix_a_row(table: Table) -> Table:
    """For poses that are printed as 4 x 4 matrices, one below the other."""
    if len(table) % 4:
        raise unnamed_columns(table)
    values = table.numbers(table.columns).reshape(-1, 16)
    if not _is_last_row(values[:, 12:]).all():
        raise unnamed_columns(table)
    columns = tuple(Column(k, name, name) for k, name in enumerate(_BY_ROWS))
    return Table(table.path, columns, list(values.T), table.lines[::4], is_text=table.is_text)


def _proved_length(
    table: Table, positions: np.ndarray, reach: float, maker: Maker | None, unknown_frame: bool
) -> np.ndarray:
    """(1,): the size in metres of a unit that the table does not state."""
    origin = "its base"
    if unknown_frame:  # The instrument may stand anywhere.
        whole = positions[np.isfinite(positions).all(axis=1)]
        positions = positions - (np.median(whole, axis=0) if len(whole) else 0.0)
        origin = "the middle of them all"
    distances = np.sqrt(np.einsum("ij,ij->i", positions, positions))
    row = plausible.odd_position(distances, reach)
    if row is None and maker and not maker.also_si:
        raise table.error(
            "the maker's controller gives millimetres, but these positions look like metres. Say "
            "which with `length_unit='m'` or `length_unit='mm'`."
        )
    if row is None:
        return np.ones(1)
    if maker:
        return np.array([units.size("mm", "length")])
    could = [unit for unit in ("cm", "in") if distances[row] * units.size(unit, "length") <= reach]
    other = f" It could also be in {' or '.join(could)}." if could else ""
    raise table.error(
        f"the arm reaches at most {reach:.3g} m, and the position is {distances[row]:.4g} from "
        f"{origin}, {plausible.ask_for_unit('length')}{other}",
        row,
    )


def _angle_size(
    table: Table,
    columns: PoseColumns,
    angles: np.ndarray,
    option: str | None,
    maker: Maker | None,
    metres: np.ndarray,
) -> np.ndarray:
    """The size in radians of the unit of `angles` (rows, 3): (3,) or (1,)."""
    size = table.unit_size(columns.orientation, "angle", option)
    odd = plausible.odd_orientation(angles)
    # A UR shows its joints in degrees, and beside them its rotation vector in radians.
    radians_by_maker = maker is not None and maker.also_si and columns.form == "rotation vector"
    if size is not None:
        own_unit = any(column.unit for column in columns.orientation)
        if radians_by_maker and not own_unit and not odd and angles.any() and (size != 1).any():
            raise table.error(
                "a UR's rotation vector is in radians, as this one seems to be, but another unit "
                "is stated. Leave out `angle_unit=`, or put the unit in these columns' headers.",
                column=columns.orientation[0],
            )
        return size
    if odd and maker and not radians_by_maker:
        return np.array([units.size("deg", "angle")])
    if odd:
        row, k = odd
        message = f"the angle is {angles[row, k]:g}, {plausible.ask_for_unit('angle')}"
        raise table.error(message, row, columns.orientation[k])
    if (metres != 1).any() and not radians_by_maker and not plausible.shows_radians(angles):
        raise table.error(plausible.ask_beside("beside lengths that are not in metres"))
    return np.ones(1)


def _check_agreement(table: Table, columns: PoseColumns, R: np.ndarray) -> None:
    """Refuse a further orientation that is not the rotations `R` (rows, 3, 3)."""
    for form, others in columns.others.items():
        values = table.numbers(others)
        if form == "direction":
            gaps = [np.abs(rotations.unit_vectors(values) - R[:, :, 2]).max(axis=1)]
        else:
            # Agreement in either unit is proof enough.
            readings = [values, np.radians(values)] if form in _ANGLE_FORMS else [values]
            gaps = [np.abs(rotations.to_matrices(form, v) - R).max(axis=(1, 2)) for v in readings]
        differs = min((gap > _AGREEMENT for gap in gaps), key=np.count_nonzero)
        if differs.any():
            raise table.error(
                f"{quoted_headers(columns.orientation)} and {quoted_headers(others)} are different "
                "orientations. Remove one, or ignore it with _ in `columns=`.",
                int(differs.argmax()),
            )

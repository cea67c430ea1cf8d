"""Which columns hold which joint's position, velocity, acceleration and effort, in any table.

A header is a joint, by name or by number, and other words. Columns with the same other words form a
group, and those words say what the group holds. A heading above the header may add to them.
"""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from linkfit.errors import LinkfitError
from linkfit.files import units
from linkfit.files.columns import headings
from linkfit.files.columns.headings import MEASURED, OF_JOINTS, QUANTITIES, QUANTITY_WORDS
from linkfit.files.columns.joint_order import (
    UR_PENDANT,
    WORD,
    joint_called,
    name_pattern,
    numberings,
    stated_order,
)
from linkfit.files.table import Table
from linkfit.files.table.headers import Column, name_key

_THETA = QUANTITIES["position"].split().index("theta")
_PLAIN = OF_JOINTS | {"rpm", "ma"}
_MESSAGE = {"states", "field", "msg", "jointstate", "jointstates"}  # As ROS tools name its parts.
_NOT_MEASURED = re.compile(
    rf"{headings.INTENDED.pattern}|{headings.DERIVED.pattern}|con|ff|feedforward|fric|friction"
    r"|grav|gravity|ext|external|tcp|tool|ee|cartesian|wrench|ft|window"
)
_ODD_UNITS = ("grad", "gon", "arcmin", "arcsec", "pi", "π", "rot", "rots", "rotations", "cycles")
_INDEX = re.compile(r"(.*?)(?<!\d)(?<!/s)(?<!_s)(\d{1,4})(\D*(?:[_/]s2)?)")
_SYMBOLS = str.maketrans({"θ": "theta", "ϑ": "theta", "\u0307": " dot ", "\u0308": " ddot "})
_LONGEST_HEADER = 300  # The patterns take more than linear time.

#: Columns by their other words, and then by their joint's place or their own number.
Sorted = dict[tuple[str, ...], dict[int, Column]]


@dataclass(frozen=True)
class Group:
    """One column a joint, or None where it has none. `numbered` ones were taken in order.

    Of several groups, the likeliest has no `flaws`, as it is marked as measured. Names then come
    before numbers, fewer flaws before more, and an earlier `word` before a later.
    """

    quantity: str
    flaws: int
    word: int
    columns: tuple[Column | None, ...] = ()
    numbered: bool = False

    @property
    def present(self) -> list[Column]:
        return [column for column in self.columns if column]

    @property
    def standing(self) -> tuple[int, bool, bool, int, int]:
        return -len(self.present), self.flaws > 0, self.numbered, self.flaws, self.word

    @property
    def span(self) -> str:
        first, last = self.present[0].header, self.present[-1].header
        return repr(first) if first == last else f"{first!r} to {last!r}"


def find_groups(
    table: Table,
    names: Sequence[str],
    order: Sequence[str] | None = None,
    quantities: Collection[str] = tuple(QUANTITIES),
) -> list[Group]:
    """The groups for the joints `names`, likeliest first. Numbered columns stand for `order`."""
    if order is not None:
        _check_order(order, names)
    bare, named, numbered = _sorted_columns(table, names, quantities)
    groups = _named_groups(bare, named, len(names), quantities)
    if len(names) == len(UR_PENDANT):
        whole = {group.quantity for group in groups if all(group.columns)}
        # Other arms' joints may share a label, so doubles count only where none is found by name.
        bare, named, _ = _sorted_columns(table, UR_PENDANT, () if whole else quantities)
        labelled = _named_groups(bare, named, len(names), quantities)
        groups += [g for g in labelled if all(g.columns) and g.quantity not in whole]
    for words, columns in numbered.items():
        if not words or not (group := _meaning(words)) or group.quantity not in quantities:
            continue
        if listed := _listed(table, words, numbered):
            joints = order or listed
        elif len(columns) < len(names):
            continue
        else:
            joints = stated_order(table, names, len(columns), order) or names
        if sorted(columns) not in numberings(len(joints)):
            continue
        if joints is names and _MESSAGE.intersection(words) and list(names) != sorted(names):
            raise table.error(
                "it does not say which joint it is, and JointState messages keep no fixed order. "
                "Name the columns with `columns=` or, for a log, give the order of the messages' "
                f"'name' field, as in `joints={sorted(names)}`.",
                column=columns[min(columns)],
            )
        by_joint = {name_key(j): columns[k] for j, k in zip(joints, sorted(columns), strict=True)}
        ordered = tuple(by_joint.get(name_key(name)) for name in names)
        if any(ordered):
            groups.append(replace(group, columns=ordered, numbered=joints is names))
    return sorted(groups, key=lambda group: group.standing)


def check_alone(table: Table, groups: Sequence[Group]) -> None:
    """Refuse a second of `groups` that is as likely as the first, and a label that is unknown."""
    best, *others = groups
    if best.flaws:  # Else it is marked as measured.
        models = re.findall(r"\b[A-Z]+ ?\d\w*", best.present[0].full_name)  # As in 'UR5e joints'.
        headings.check_understood(table, best.present, models)
    if not others or others[0].quantity != best.quantity:
        return
    rival = others[0]
    # No word makes pos1 likelier than q1. Beside those, theta1 is Franka's motor side.
    both_runs = best.numbered and best.quantity == "position" and rival.word != _THETA
    is_level = both_runs and rival.standing[:-1] == best.standing[:-1]
    # Headings that say nothing of the values, such as 'Left', may be all that tells the two apart.
    is_headed = best.flaws and best.present[-1].headings != rival.present[-1].headings
    if rival.standing == best.standing or is_level or (is_headed and all(rival.columns)):
        raise table.error(
            f"{best.span} and {rival.span} could both be the {best.quantity}. Remove one set, "
            "or ignore it with `columns=`."
        )


def why_not_found(table: Table, names: Sequence[str], quantity: str) -> str:
    """A sentence on the columns that came nearest to being the joints' `quantity`, or ''."""
    _, named, numbered = _sorted_columns(table, names, ())
    if len(names) == len(UR_PENDANT):
        named = _sorted_columns(table, UR_PENDANT, ())[1] | named
    runs = [(words, run) for words, run in numbered.items() if words and len(run) > 1]
    runs += [(words, run) for words, run in named.items() if len(run) == len(names)]
    reasons = []
    for words, run in runs:
        numbers, group = sorted(run), _meaning(words)
        span = f"{run[numbers[0]].header!r} to {run[numbers[-1]].header!r}"
        headed = next(filter(_heading_words, run.values()), None)
        if (group.quantity if group else "position") != quantity:
            if quantity != "position" or not headed:
                continue
            above = " ".join(heading.name for heading in headed.headings)
            reason = f"stand under {above!r}, so they are no positions"
        elif marks := list(filter(_NOT_MEASURED.fullmatch, words)):
            reason = f"are marked {marks[0]!r}, so they were not taken as the arm's own positions"
        elif not group:
            reason = "have no word, such as q or position, that says what they hold"
        elif gaps := sorted(set(range(min(numbers[0], 1), numbers[-1])) - set(numbers)):
            reason = f"lack number {gaps[0]}"
        elif len(run) != len(names):
            reason = f"are {len(run)} columns for {len(names)} joints, so which is which is unknown"
        else:
            continue
        reasons.append((abs(len(run) - len(names)), group is None, f"{span} {reason}."))
    return min(reasons)[-1] if reasons else ""


def with_columns(
    table: Table, names: Sequence[str], joints: Sequence[str], order: Sequence[str] | None
) -> Table:
    """`table` with `names`, where a bare quantity such as 'position' stands for one column a joint.

    Those columns are in the `order` that is given, or that the file states, or else in `joints`'.
    """
    if len(names) == len(table.columns) and len(order or joints) > 1:
        return table.renamed(names)
    if order is not None:
        _check_order([name for name in order if name != "_"], joints)
    joints = stated_order(table, joints, len(order or joints), order) or joints
    result: list[str] = []
    for name in names:
        is_quantity = name.strip("_") and _meaning(_words(name)) and not _INDEX.fullmatch(name)
        if is_quantity and name not in joints:
            result += ["_" if joint == "_" else f"{joint}/{name}" for joint in joints]
        else:
            result.append(name)
    return table.renamed(result)


def _sorted_columns(
    table: Table, names: Sequence[str], quantities: Collection[str]
) -> tuple[dict[int, Column], Sorted, Sorted]:
    """The columns named as a joint, those with its name among other words, and the numbered."""
    literal = {name: k for k, name in enumerate(names)}
    folded = {name_key(name): k for name, k in literal.items()}
    patterns = sorted(enumerate(map(name_pattern, names)), key=lambda item: -len(item[1].pattern))
    bare: dict[int, Column] = {}
    named: Sorted = {}
    numbered: Sorted = {}
    for column in map(_with_label_as_name, table.columns):
        text = re.sub(r"(?<=[a-z])(?=[A-Z][a-z])", " ", column.name[:_LONGEST_HEADER])
        is_odd = column.unit and not units.is_unit(column.unit)
        if is_odd and (joint := joint_called(column.unit, names)):  # As in 'q1 (elbow)'.
            column, text = replace(column, unit=""), f"{re.sub('[0-9]+', '', text)} {joint}"
        key = literal.get(column.name, folded.get(name_key(column.name)))
        if column.header in literal:
            key = literal[column.header]
        words: tuple[str, ...] = ()
        rest = ""
        sets = named
        if key is not None:
            columns, after = bare, ""
        elif found := next(((k, m) for k, p in patterns if (m := p.search(text))), None):
            key, after = found[0], text[found[1].end() :]
            words = _words(rest := f"{text[: found[1].start()]} {after}")
            columns = named.setdefault(words, {})
        elif index := _INDEX.fullmatch(text):
            key, after = int(index[2]), index[3]
            words = _words(rest := f"{index[1]} {after}")
            sets, columns = numbered, numbered.setdefault(words, {})
        else:
            continue
        if above := _heading_words(column, words):
            words = (*above, *words)
            columns = sets.setdefault(words, {})
        group = _meaning(words)
        if key in columns and group and group.quantity in quantities:
            raise table.twice(columns[key], column, "the same value")
        if group and group.quantity == "position":
            unit = column.without_suffix().unit if after else column.unit
            column = replace(column, unit=unit or _unit_among(rest) or _odd_ending(after))
        columns[key] = column
    return bare, named, numbered


def _with_label_as_name(column: Column) -> Column:
    """A header such as 'cmd' or 'pos' only marks a column, so the label above names its joint."""
    if column.full_name == column.name or not (words := _words(column.name)):
        return column
    if not all(w in MEASURED | QUANTITY_WORDS or headings.INTENDED.fullmatch(w) for w in words):
        return column
    return replace(column, header=column.full_name, name=column.full_name, headings=())


def _named_groups(
    bare: dict[int, Column], named: Sorted, joints: int, quantities: Collection[str]
) -> list[Group]:
    """The groups whose headers have the joints' names."""
    places = range(joints)
    groups = [Group("position", 1, 0, tuple(map(bare.get, places)))] if bare else []
    for words, columns in named.items():
        if (group := _meaning(words)) and group.quantity in quantities:
            # linkfit's own form comes before the bare name, which may be anything of a gantry's x.
            own = all(column.name.endswith("/position") for column in columns.values())
            word = -1 if own else group.word
            if words and MEASURED.issuperset(words):  # As in elbow_actual.
                group = replace(group, flaws=0)
            groups.append(replace(group, word=word, columns=tuple(map(columns.get, places))))
    return groups + _mixed_styles(groups)


def _mixed_styles(groups: list[Group]) -> list[Group]:
    """Plain headers may differ from joint to joint, as pan_angle and slide_position do."""
    mixed = []
    for quantity in QUANTITIES:
        parts = [group for group in groups if group.quantity == quantity and group.flaws <= 2]
        parts.sort(key=lambda group: (group.flaws, group.word))
        offers = zip(*(group.columns for group in parts), strict=True)
        columns = tuple(next(filter(None, offer), None) for offer in offers)
        if len({_heading_words(column) for column in columns if column}) > 1:
            continue
        if parts and columns.count(None) < min(group.columns.count(None) for group in parts):
            mixed.append(replace(parts[0], columns=columns))
    return mixed


def _check_order(order: Sequence[str], names: Sequence[str]) -> None:
    keys = [name_key(name) for name in order]
    for name in names:
        if name_key(name) not in keys:
            message = f"`joints=` leaves out {name}. It has {', '.join(order)}."
            raise LinkfitError(message, joint=name)
        if keys.count(name_key(name)) > 1:
            raise LinkfitError(f"`joints=` names {name} twice. Give it once.", joint=name)


def _listed(table: Table, words: tuple[str, ...], numbered: Sorted) -> list[str] | None:
    """The joints in the columns 'name[0]', 'name[1]', ... of the same message."""
    columns = numbered.get((*words[:-1], "name"))
    if not columns or not table.is_text:
        return None
    listed: list[str] = []
    for _, column in sorted(columns.items()):
        seen = set(table.text(column).tolist()) - {""}
        if len(seen) > 1:
            raise table.error(
                "it names different joints in different rows. Give the bag itself, or export one "
                "column a joint.",
                column=column,
            )
        listed += seen
    return listed if len(listed) == len(columns) else None


def _words(text: str) -> tuple[str, ...]:
    """Without units, so that a sliding joint's '_mm' does not part it from the others' '_deg'."""
    words = WORD.findall(re.sub(r"(?<=[_/]s)2$", "", text.strip()).casefold().translate(_SYMBOLS))
    return tuple(
        word
        for word in words
        if word not in ("n", "nm", "s") and units.quantity_of(word) not in ("length", "angle")
    )


def _heading_words(column: Column, own: Collection[str] = ()) -> tuple[str, ...]:
    """What the headings of `column` add to its `own` words."""
    has_quantity = bool(QUANTITY_WORDS.intersection(own) - {"q", "theta"})
    telling = MEASURED if has_quantity else MEASURED | QUANTITY_WORDS
    above = headings.marks(column, _NOT_MEASURED)
    return tuple(word for word in above if word in telling or _NOT_MEASURED.fullmatch(word))


def _unit_among(text: str) -> str:
    """The unit of length or angle among a header's other words, as in deg_q1, or ''."""
    for word in re.findall(r"[^\W\d_]{2,}|°", text):
        is_known = units.quantity_of(word) in ("length", "angle") and word.lower() != "in"
        if is_known or word.lower() in _ODD_UNITS:
            return str(word)
    return ""


def _odd_ending(after: str) -> str:
    """What follows the joint in a header, if it may be a unit that linkfit does not know, or ''."""
    unknown = set(_words(after)) - QUANTITY_WORDS - _PLAIN - MEASURED
    return "" if all(map(headings.NEUTRAL.fullmatch, unknown)) else after.strip()


def _meaning(words: tuple[str, ...]) -> Group | None:
    """An empty group for columns with these words; None if they hold nothing measured."""
    if any(map(_NOT_MEASURED.fullmatch, words)):
        return None
    others = set(words) - _PLAIN - MEASURED
    flaws = 0 if MEASURED.intersection(words) else 1
    if "motor" in words:
        flaws += 1
    if others - QUANTITY_WORDS:
        flaws += 2  # Such as 'filt' or 'left'.
    for quantity, known in QUANTITIES.items():
        if places := [k for k, word in enumerate(known.split()) if word in words]:
            return Group(quantity, flaws, places[0])
    return None if others else Group("position", 2, len(QUANTITY_WORDS))

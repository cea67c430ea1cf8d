"""What the labels above a header, such as 'Target' and 'Actual', say of the columns under them.

A label's words count as its columns' own. A title may hold any words, but a label that is not
understood may change what its columns mean, and gets a question.
"""

import re
from collections.abc import Collection, Sequence
from dataclasses import replace

from linkfit.errors import LinkfitError
from linkfit.files import units
from linkfit.files.columns.joint_order import WORD
from linkfit.files.columns.labels import is_label
from linkfit.files.table import Table
from linkfit.files.table.headers import Column, Heading, quoted_headers

MEASURED = {"actual", "act", "meas", "measured", "measure", "msr", "feedback", "fb", "sensed"}
MEASURED |= {"measurement", "measurements", "ist", "istwert", "istwerte", "istposition"}
MEASURED |= {"mesure", "mesures", "fbk"}
#: Values that were asked for, and not measured.
INTENDED = re.compile(
    r"targets?|d|des|desired|cmd|command(ed|s)?|ref|reference|setpoints?|goals?|nominal"
    r"|demand(ed)?|soll(werte?|position)?|consignes?"
)
#: Values that were computed from others, or that bound them.
DERIVED = re.compile(r"err|errors?|deviations?|residuals?|limits?|max|min|pred|predicted|closest")
# In the order in which they decide: 'q_dot' is a velocity, and 'current_position' a position.
QUANTITIES = {
    "acceleration": "acceleration accelerations accel acc qdd ddq qddot qdotdot ddot qacc "
    "beschleunigung",
    "velocity": "velocity velocities vel speed speeds qd dq qdot dot qvel omega dtheta v "
    "geschwindigkeit vitesse",
    "effort": "effort efforts torque torques tau taus trq torq eff moment force forces "
    "drehmoment couple",
    "position": "position positions pos q qpos angle angles theta",
    "current": "current currents curr cur amps iq i",
}
QUANTITY_WORDS = {word for words in QUANTITIES.values() for word in words.split()}
#: Words that only say that a column is a joint's.
OF_JOINTS = {"joint", "joints", "j", "a", "axis", "axes", "state", "states", "field", "motor"}
OF_JOINTS |= {"achse", "achsen", "gelenk", "gelenke", "axe", "eje", "asse", "giunto", "raw"}
ORIENTATION = {"orientation", "orientations", "rotation", "quaternion", "quat", "euler", "rpy"}
ORIENTATION |= {"orientierung"}
#: Words that leave it open what a column holds.
NEUTRAL = re.compile(
    r"filt(er(ed)?)?|smooth(ed)?|est(imated?)?|val(ue)?s?|data|left|right|arm|robot|link|sim|real"
    r"|true|present|abs(olute)?|in|out(put)?|\d+"
)
# In a label these are harmless. A title that has them is about the whole motion, or its purpose.
_DESCRIPTIVE = re.compile(
    r"of|the|and|encoders?|readings?|log(ged)?|recorded|(laser)?tracker|laser|tcp|tool|tip|end"
    r"|effector|ee|cartesian|poses?|(way)?points?|xyz|translation|location|coordinates"
    r"|configuration|trajectory|path|vector|matrix|direction|koordinaten|winkel|float|double"
)


def _words_of(heading: Heading) -> list[str]:
    """In lower case, and without units."""
    return [word for word in WORD.findall(heading.name.casefold()) if not units.is_unit(word)]


def _is_known(word: str) -> bool:
    if word in MEASURED | QUANTITY_WORDS | OF_JOINTS | ORIENTATION:
        return True
    return any(words.fullmatch(word) for words in (INTENDED, DERIVED, NEUTRAL))


def marks(column: Column, in_titles: re.Pattern[str] | None = None) -> list[str]:
    """The words of the labels above `column`.

    With `in_titles`, also those of a title whose every word is known or matches that.
    """
    found = []
    for heading in column.headings:
        words = _words_of(heading)
        is_plain = in_titles and all(_is_known(w) or in_titles.fullmatch(w) for w in words)
        if is_plain or not heading.is_title:
            found += words
    return found


def label_facts(columns: Sequence[Column]) -> list[str]:
    """For `say_read`: the label that picked `columns` out, if they share one."""
    shared = [h for h in columns[0].headings if all(h in column.headings for column in columns)]
    label = " ".join(heading.name for heading in shared if heading.name and not heading.is_title)
    return [f"from the columns under {label!r}"] if label else []


def is_intended(column: Column, by_title: bool = False) -> bool:
    """Whether the labels above `column` say that it holds what was asked for, and nothing else."""
    words = marks(column, INTENDED if by_title else None)
    return any(map(INTENDED.fullmatch, words)) and not MEASURED.intersection(words)


def motion_level_above(column: Column) -> int | None:
    """1 or 2 if the words above `column` call it a velocity or an acceleration, and only that."""
    words = set(marks(column))
    named = [quantity for quantity, known in QUANTITIES.items() if words & set(known.split())]
    return {"velocity": 1, "acceleration": 2}.get(" ".join(named))


def as_motion(table: Table) -> Table:
    """`table` for a job that takes any motion. If all its values are targets, they are that."""
    values = (c for c in table.columns if c.name and not is_label(c) and table.is_numeric(c))
    if not all(is_intended(column, by_title=True) for column in values):
        return table

    def unmarked(heading: Heading) -> Heading:
        words = (word for word in _words_of(heading) if not INTENDED.fullmatch(word))
        return replace(heading, name=" ".join(words))

    columns = (replace(c, headings=tuple(map(unmarked, c.headings))) for c in table.columns)
    return replace(table, columns=tuple(columns))


def check_understood(table: Table, columns: Sequence[Column], names: Collection[str] = ()) -> None:
    """Ask about a label over all of `columns` that has unknown words, other than in `names`."""
    own = {word for name in names for word in WORD.findall(name.casefold())}
    for heading in columns[0].headings if len(columns) > 1 else ():
        if heading.is_title or any(heading not in column.headings for column in columns):
            continue
        words = set(_words_of(heading)) - own
        if not all(_is_known(word) or _DESCRIPTIVE.fullmatch(word) for word in words):
            raise not_meant(table, columns, "may mark set values, or another quantity or frame")


def not_meant(table: Table, columns: Sequence[Column], cause: str) -> LinkfitError:
    """The error for `columns` under a label, of which `cause` says what it does."""
    above = " ".join(heading.name for heading in columns[0].headings)
    verb = "stand" if len(columns) > 1 else "stands"
    return table.error(
        f"{quoted_headers(columns)} {verb} under {above!r}, which {cause}. If these are the right "
        "values, delete that label, or name the columns with `columns=`."
    )

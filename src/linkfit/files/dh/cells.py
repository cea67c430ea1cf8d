"""The cells of a DH table: sums such as `pi/2`, `90deg` or `q2 - 90`, and their units."""

import ast
import operator
import re
from collections.abc import Callable
from dataclasses import dataclass
from math import inf, isnan, pi

from linkfit.files.units import quantity_of, size, spellings
from linkfit.robot.plausible import Dimension

# The sign º is itself here, and not folded into the letter o.
_UNIT_WORDS = {*spellings("rad", "deg", "m", "cm", "mm", "in"), "º"} - {"o"}
UNIT = re.compile(rf"(?<![a-z])(?:{'|'.join(sorted(_UNIT_WORDS))})(?![a-z])")
_VARIABLE = re.compile(r"(?<![a-z])(q|theta|th|θ|d)_?(\d+|i)?(?![a-z])(\*(?=\s*(?:[-+]|$)))?")
_SUM = r"(?:[-+*/(). 0-9]|(?<=[\d.])e|pi|inf|q)+"
_MAX_LENGTH = 100  # Keeps the parser far from the end of its stack.
_OPERATIONS: dict[type, Callable[..., float]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
}


@dataclass(frozen=True)
class Cell:
    """`value` + `sign` x the joint's variable, whose `symbol` is empty if there is none.

    `unit` is the dimension, and its size in SI units, where the cell itself names one.
    `number` is the variable's, as in q2.
    """

    value: float
    unit: tuple[Dimension, float] | None = None
    symbol: str = ""
    sign: float = 0.0
    has_pi: bool = False
    number: int | None = None


def unit_of(word: str) -> tuple[Dimension, float]:
    """The dimension and SI size of a word that `UNIT` matches."""
    dimension: Dimension = "angle" if quantity_of(word) == "angle" else "length"
    return dimension, size(word, dimension)


def read_cell(text: str) -> Cell:
    """Parse a cell without running it. Raises ValueError if it is no such sum."""
    # Spreadsheets can show a negative number as (0.4), which would read as positive here.
    if len(text) > _MAX_LENGTH or re.fullmatch(r"\([\d.,]+\)", text):
        raise ValueError(text)
    text = text.lower().strip().lstrip("='").replace("−", "-").replace("–", "-").replace(",", ".")
    text = re.sub(r"π|(?:np|math)\.pi|pi\(\)", "pi", text).replace("∞", "inf")
    units = {unit_of(word) for word in UNIT.findall(text)}
    variable = _VARIABLE.search(text)
    text = _VARIABLE.sub("q", text, count=1)
    terms = [term for term in re.split(r"(?<!\de)[-+]", text) if re.search(r"\d", term)]
    if units and not all(map(UNIT.search, terms)):
        raise ValueError(text)  # In "0.3 + 5 mm", the unit of 0.3 is anyone's guess.
    text = UNIT.sub("", text)
    text = re.sub(r"(?<=\d)\s*(?=pi)", "*", text)
    text = re.sub(r"(?<![\d.])0+(?=\d)", "", text).strip()
    try:
        tree = ast.parse(text, mode="eval").body if re.fullmatch(_SUM, text) else ast.Name("")
        value, once, twice = (_evaluate(tree, q) for q in (0.0, 1.0, 2.0))
    except (SyntaxError, ArithmeticError, KeyError) as error:
        raise ValueError(text) from error
    sign = round(once - value, 6) if variable else 0.0
    linear = not variable or (abs(sign) == 1 and abs(twice - once - sign) < 1e-6)
    if len(units) > 1 or not linear or isnan(value):
        raise ValueError(text)
    symbol = variable[1] + (variable[3] or "") if variable else ""
    number = int(variable[2]) if variable and (variable[2] or "").isdigit() else None
    return Cell(value, next(iter(units), None), symbol, sign, "pi" in text, number)


def _evaluate(node: ast.expr, q: float) -> float:
    match node:
        case ast.Constant(value=int(number) | float(number)):
            return float(number)
        case ast.Name(id=name):
            return {"pi": pi, "inf": inf, "q": q}[name]
        case ast.UnaryOp(op=op, operand=operand):
            return _OPERATIONS[type(op)](_evaluate(operand, q))
        case ast.BinOp(left=left, op=op, right=right):
            return _OPERATIONS[type(op)](_evaluate(left, q), _evaluate(right, q))
    raise KeyError(node)

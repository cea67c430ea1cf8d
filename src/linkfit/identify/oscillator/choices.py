"""What the user asks of a fit, and what that leaves the search to choose."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

import numpy as np

from linkfit.errors import LinkfitError, unknown_name
from linkfit.identify.oscillator.candidate import Rig
from linkfit.vibration.oscillator import HOLDS, Hold

FRICTION = ("viscous", "sigmoid", "dry", "drag")
POLYNOMIAL = ("quadratic", "signed_square", "cubic")
TERMS = ("spring", *POLYNOMIAL, "sine", *FRICTION, "asymmetry", "offset", "bias", "delay")
_SECOND_ORDER_TERMS = {*FRICTION, "asymmetry", "sine"}
_LEAST_SWING = 0.05  # In rad. Below it, sin x differs from x by under 0.05%.


@dataclass(frozen=True, eq=False)
class Request:
    """The keywords of `linkfit.fit_oscillator` that steer the search. None leaves it free."""

    terms: Collection[str] | None
    without: Collection[str]
    fixed: Mapping[str, float] | None
    order: int | None
    hold: Hold | None


@dataclass(frozen=True, eq=False)
class Choices:
    """What the search may vary. `required` terms are always in.

    `radian` is the angle of one unit of the output, should it be a pendulum's.
    """

    allowed: frozenset[str]
    required: frozenset[str]
    orders: tuple[int, ...]
    holds: tuple[Hold, ...]
    radian: float

    def permit(self, order: int, names: set[str]) -> bool:
        """Whether the user allows the terms among `names`, and none says what another does."""
        terms = names & set(TERMS)
        if not self.required <= terms <= self.allowed:
            return False
        if order == 1 and terms & _SECOND_ORDER_TERMS:
            return False
        optional = terms - self.required
        if "spring" not in terms and optional & set(POLYNOMIAL):
            return False
        return not ({"sigmoid", "dry"} <= terms and optional & {"sigmoid", "dry"})


def as_an_angle(swing: float) -> tuple[float, bool]:
    """The angle of one unit of a `swing`, and whether a pendulum's sine could show in it.

    A swing of more than a turn must be in degrees, and of more than a turn in those is no angle.
    """
    radian = 1.0 if swing < 2 * np.pi else np.pi / 180
    return radian, _LEAST_SWING < swing * radian < 2 * np.pi


def choices_for(rig: Rig, request: Request) -> Choices:
    possible = [name for name in TERMS if rig.forced or name != "delay"]
    _check_names(rig, request, possible)
    required = {*(request.terms or ()), *rig.fixed} - {"gain", "sharpness"}
    if "sharpness" in rig.fixed:
        required.add("sigmoid")
    if clash := required & set(request.without):
        raise LinkfitError(
            f"{', '.join(sorted(clash))} cannot be both kept and left out. Change `without=`."
        )

    radian, may_be_pendulum = as_an_angle(rig.motion[0])
    if not may_be_pendulum:
        possible.remove("sine")
    if not rig.forced:  # Over a cycle it does no work, so a free swing hardly shows it.
        possible.remove("asymmetry")
    allowed = set(required)
    if request.terms is None:
        allowed |= set(possible) - set(request.without)

    orders: tuple[int, ...] = (2, 1)
    if required & _SECOND_ORDER_TERMS or rig.measured == "acceleration":
        orders = (2,)
    if request.order is not None:
        if request.order not in orders:
            raise LinkfitError(
                "`order=` must be 1 or 2, and 2 for friction, a sine or an output of acceleration."
            )
        orders = (int(request.order),)

    holds = HOLDS if rig.forced else HOLDS[:1]
    if request.hold:
        holds = (request.hold,)
    return Choices(frozenset(allowed), frozenset(required), orders, holds, radian)


def _check_names(rig: Rig, request: Request, possible: list[str]) -> None:
    for option, names in (("terms", request.terms or ()), ("without", request.without)):
        for name in names:
            if name not in possible:
                raise unknown_name("term", name, possible, option=option)
    weights = [*possible, "sharpness", "gain"] if rig.forced else [*possible, "sharpness"]
    for name, value in rig.fixed.items():
        if name not in weights:
            raise unknown_name("weight", name, weights, option="fixed")
        if not np.isfinite(value):
            raise LinkfitError(f"`fixed=` needs a finite value for {name}, not {value}.")
    if request.hold not in (None, *HOLDS):
        raise unknown_name("hold", str(request.hold), HOLDS, option="hold")

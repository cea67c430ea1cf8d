"""Choosing the terms: add, drop or swap one at a time, as long as held-out data agree."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from linkfit.identify import engine
from linkfit.identify.oscillator.candidate import Candidate, Rig
from linkfit.identify.oscillator.guess import Sketch, first_fit
from linkfit.vibration.oscillator import Hold, sliding_friction

FRICTION = ("viscous", "sigmoid", "dry", "drag")
TERMS = ("spring", "quadratic", "cubic", "sine", *FRICTION, "offset", "bias", "delay")
#: Where the search starts, for each order.
_FAMILIES: dict[int, list[tuple[str, ...]]] = {
    1: [("spring", "offset")],
    2: [
        ("spring", "viscous", "offset"),
        ("spring", "quadratic", "cubic", "viscous", "offset"),
        ("sine", "viscous", "offset"),
        ("spring", "viscous", "dry", "offset"),
        ("viscous", "dry", "bias"),
    ],
}
#: Terms that can stand in for each other, so that adding or dropping one at a time gets stuck.
_SWAPS = (
    (("spring", "quadratic", "cubic", "bias"), ("sine",)),
    (("sine",), ("spring", "cubic")),
    (("sine", "cubic"), ("spring",)),
    (("dry", "viscous"), ("sigmoid",)),
    (("sigmoid",), ("dry", "viscous")),
    *(((old,), (new,)) for old in FRICTION for new in FRICTION if old != new),
    (("offset", "quadratic"), ("bias",)),
    (("bias", "quadratic"), ("offset",)),
    (("offset",), ("bias",)),
    (("bias",), ("offset",)),
)
_EVIDENCE = 11.0  # A useless term gains this many noise variances about once in a thousand times.
_HELD_OUT_EVIDENCE = 1.0
_MOST_ASKED = 0.12  # Of the cost, however correlated the residuals are.
_PRECISION = 1e-4  # Of the output: residuals below this are the integrator's own.


@dataclass(frozen=True, eq=False)
class Choices:
    """What the search may vary. `required` terms are always in."""

    allowed: frozenset[str]
    required: frozenset[str]
    orders: tuple[int, ...]
    holds: tuple[Hold, ...]
    radian: float


@dataclass(frozen=True, eq=False)
class Scored:
    """A trained candidate, with the logarithms of its mean squared errors.

    `price` is how much of the first a term must gain to be more than chance.
    """

    candidate: Candidate
    training: float
    held_out: float
    price: float
    residuals: Sequence[np.ndarray] = ()

    @property
    def size(self) -> int:
        return len(self.candidate.names) + self.candidate.order

    def beats(self, other: "Scored") -> bool:
        extra, price = self.size - other.size, min(self.price, other.price)
        gain, held_out_gain = other.training - self.training, other.held_out - self.held_out
        asked = 3 * price * _HELD_OUT_EVIDENCE / _EVIDENCE
        if extra > 0:
            return gain > extra * price and held_out_gain > asked and self._is_steadier(other)
        if extra < 0:
            return not other.beats(self)
        return 3 * gain + held_out_gain > asked

    def _is_steadier(self, other: "Scored") -> bool:
        """Whether it also wins once its own residuals' correlation is filtered out of both.

        A force that was not measured makes a free run wander. A false term can follow that
        wandering, even between held-out stretches, but pays for it from one sample to the next.
        """
        gain = 0.0
        for ours, theirs in zip(self.residuals, other.residuals, strict=False):
            taps, _ = engine.autoregression(ours)
            whitened = [np.convolve(series, taps, "valid") for series in (theirs, ours)]
            gain += whitened[0] @ whitened[0] - whitened[1] @ whitened[1]
        return gain >= 0


def score(rig: Rig, candidate: Candidate) -> Scored:
    residuals = rig.residuals(candidate, rig.usable)
    whole = np.concatenate(residuals)
    w, speeds = candidate.all_weights, np.geomspace(1e-3, 10, 50) * rig.motion[1]
    passive = "viscous" in rig.fixed or (sliding_friction(speeds, w) >= 0).all()
    if not passive or not (np.abs(whole) < 1e6 * rig.spread).all():
        return Scored(candidate, np.inf, np.inf, _MOST_ASKED)
    held = np.concatenate([h[u] for h, u in zip(rig.held_out, rig.usable, strict=True)])
    floor = (_PRECISION * rig.spread) ** 2
    training, held_out = (
        float(np.log(np.mean(whole[rows] ** 2) + floor)) for rows in (~held, held)
    )
    cautious = min(_EVIDENCE / (0.75 * engine.independent_rows(residuals)), _MOST_ASKED)
    return Scored(
        candidate, training, held_out, max(cautious, _EVIDENCE / np.sum(~held)), residuals
    )


def _permitted(rig: Rig, choices: Choices, order: int, terms: set[str]) -> bool:
    """Whether the user allows these terms, and they do not say the same thing twice."""
    terms = terms & set(TERMS)
    if not choices.required <= terms <= choices.allowed:
        return False
    if order == 1 and (terms & {*FRICTION, "sine"} or rig.measured == "acceleration"):
        return False
    optional = terms - choices.required
    orphans = "spring" not in terms and optional & {"quadratic", "cubic"}
    return not orphans and not ({"sigmoid", "dry"} <= terms and optional & {"sigmoid", "dry"})


def _first_fits(rig: Rig, choices: Choices, order: int) -> Iterator[Scored]:
    """A few families of model, each fitted from its own regression."""
    sketches = [Sketch.of(record) for record in rig.records]
    families = {frozenset(f) & choices.allowed | choices.required for f in _FAMILIES[order]}
    for terms in sorted(map(sorted, families)):
        if _permitted(rig, choices, order, set(terms)):
            names = terms + ["gain"] * rig.forced + ["sharpness"] * ("sigmoid" in terms)
            yield score(
                rig, first_fit(rig, sketches, order, choices.holds[0], names, choices.radian)[0]
            )


def search(rig: Rig, choices: Choices) -> Scored:
    """The best that each order can do from its best family, and then the better of those."""
    found: list[Scored] = []
    for order in choices.orders:
        start = min(_first_fits(rig, choices, order), key=lambda s: s.training + s.size * s.price)
        found.append(improve(rig, choices, start.candidate))
        w = found[0].candidate.all_weights
        rings = w["viscous"] ** 2 < w["spring"] + w["sine"]
        if rings and np.exp(found[0].held_out / 2) < 0.1 * rig.spread:
            break  # No first-order system could do that.
    return found[-1] if found[-1].beats(found[0]) else found[0]


def _swapped(
    rig: Rig, choices: Choices, old: Candidate, out: Sequence[str], into: Sequence[str]
) -> Candidate:
    """`old` with some terms replaced by others that do about the same at a typical amplitude."""
    w, speed = old.all_weights, 0.4 * rig.motion[1]
    forces = {
        "viscous": w["viscous"] * speed,
        "sigmoid": w["sigmoid"] * np.tanh(w["sharpness"] * speed / 2),
        "dry": w["dry"],
        "drag": w["drag"] * speed**2,
    }
    force = sum(forces[name] for name in out if name in forces) / max(len(into), 1)
    stiffness = w["spring"] + w["sine"]
    values = {
        "viscous": force / speed,
        "sigmoid": force or 0.1 * sum(forces.values()) or 1e-3 * rig.motion[2],
        "dry": force,
        "drag": force / speed**2,
        "sine": abs(stiffness) if out else 0.0,
        "spring": stiffness if out else 0.0,
        "cubic": -w["sine"] * w["radian"] ** 2 / 7 if out else 0.0,
    }
    added = {name: w[name] + values.get(name, 0.0) for name in into}
    starts = old.starts.copy()
    if rig.measured == "displacement" and stiffness:
        # The rest position may be written as an offset of the sensor, or as a constant force.
        shift = w["offset"] if "offset" in out else -w["bias"] / stiffness if "bias" in out else 0.0
        if "offset" in out and "bias" in into:
            added["bias"], starts[:, 0] = w["bias"] + shift * stiffness, starts[:, 0] + shift
        elif "bias" in out and "offset" in into:
            added["offset"], starts[:, 0] = w["offset"] - shift, starts[:, 0] + shift
    if "sigmoid" in into:
        gentlest, sharpest = rig.sharpness_range(rig.split(old))
        added["sharpness"] = sharpest / 2 if "dry" in out else min(5 * gentlest, sharpest)
    if "sine" in into:
        added["radian"] = choices.radian
    attached = ["sharpness"] * ("sigmoid" in out) + ["radian"] * ("sine" in out)
    return replace(old.changed(*out, *attached, **added), starts=starts)


def _forecasts(rig: Rig, current: Candidate, absent: Sequence[str]) -> dict[str, float]:
    """The share of the cost that adding or dropping each term would change, were all linear."""
    names = [*rig.free(current), *absent]
    products = engine.gram(rig.blocks(current, names, rig.training, rig.split(current)))
    residuals, jacobian = engine.condensed(products)
    jacobian /= np.linalg.norm(jacobian, axis=0) + 1e-300
    sizes = np.sqrt(np.diag(products))
    present = [k for k in range(jacobian.shape[1]) if k >= len(names) or names[k] not in absent]

    def cost(columns: list[int], miss: np.ndarray) -> float:
        step = np.linalg.lstsq(jacobian[:, columns], miss, 1e-7)[0]
        return float(np.sum((miss - jacobian[:, columns] @ step) ** 2)) + 1e-300

    now, changes = cost(present, residuals), {}
    for k, name in enumerate(names):
        if name in absent:
            changes[name] = np.log(now / cost([*present, k], residuals))
        else:
            without = residuals - jacobian[:, k] * sizes[k] * current.weights[name]
            changes[name] = np.log(cost([c for c in present if c != k], without) / now)
    return changes


def _neighbours(rig: Rig, choices: Choices, best: Scored, swaps: bool) -> Iterator[Candidate]:
    """Candidates one move away, the most promising first."""
    current, own = best.candidate, set(best.candidate.names)

    def move(out: Sequence[str], into: Sequence[str]) -> list[Candidate]:
        fine = _permitted(rig, choices, current.order, own - set(out) | set(into))
        return [_swapped(rig, choices, current, out, into)] if fine else []

    absent = [name for name in TERMS if name not in own and name != "sigmoid"]
    change = _forecasts(rig, current.changed(radian=choices.radian), absent)
    for name in sorted(own & change.keys() & set(TERMS), key=change.__getitem__):
        if change[name] < 2 * best.price:
            yield from move([name], [])
    promising = [name for name in absent if change[name] > best.price / 2]
    for name in sorted(promising, key=lambda name: -change[name]):
        yield from move([], [name])
    for hold in choices.holds:
        if hold != current.hold:
            # A held input acts half a sample later than a smooth one.
            lag = ((current.hold == "held") - (hold == "held")) * rig.interval / 2
            other = replace(current, hold=hold)
            if "delay" not in choices.required:
                yield other.changed("delay")
            if "delay" in choices.allowed:
                late = rig.fixed.get("delay", current.all_weights["delay"] + lag)
                yield other.changed(delay=late)
    if swaps:
        for out, into in _SWAPS:
            if out[0] in own and into[0] not in own:
                yield from move([name for name in out if name in own], into)
        if "sigmoid" not in own and {"dry", "drag", "viscous"} & {*promising, *own - {"viscous"}}:
            yield from move([], ["sigmoid"])
    # Terms that gain on the training data, but may not hold on the rest.
    for name in sorted(own & change.keys() & set(TERMS), key=change.__getitem__):
        if change[name] < 1.0:
            yield from move([name], [])


def improve(rig: Rig, choices: Choices, start: Candidate, swaps: bool = True) -> Scored:
    """Move to the first better neighbour until there is none."""
    best = score(rig, rig.train(start, rig.training)[0])
    visited, rejected = {best.candidate.key}, set()
    while np.isfinite(best.training):
        for neighbour in _neighbours(rig, choices, best, swaps):
            if neighbour.key in visited or (neighbour.key, best.candidate.key) in rejected:
                continue
            rough = rig.train(neighbour, rig.training, evaluations=14, tolerance=best.price / 50)
            if score(rig, rough[0]).beats(best):
                best = score(rig, rig.train(rough[0], rig.training)[0])
                visited.add(neighbour.key)
                break
            rejected.add((neighbour.key, best.candidate.key))
        else:
            break
    return best

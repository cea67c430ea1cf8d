"""Choosing the terms: add, drop or swap one at a time, as long as held-out data agree."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from linkfit.identify import engine
from linkfit.identify.oscillator.candidate import Candidate, Rig
from linkfit.identify.oscillator.choices import FRICTION, TERMS, Choices
from linkfit.identify.oscillator.guess import Sketch, first_fit
from linkfit.identify.oscillator.vetoes import is_impossible

#: Where the search starts, for each order.
_FAMILIES: dict[int, list[tuple[str, ...]]] = {
    1: [("spring", "offset")],
    2: [
        ("spring", "viscous", "offset"),
        ("spring", "quadratic", "cubic", "viscous", "offset"),
        ("sine", "viscous", "offset"),
        ("spring", "viscous", "dry", "offset"),
        ("viscous", "dry", "bias"),
        ("viscous", "dry", "asymmetry", "bias"),
    ],
}
#: Terms that can stand in for each other, so that adding or dropping one at a time gets stuck.
_SWAPS = (
    (("spring", "quadratic", "cubic", "bias"), ("sine",)),
    (("sine",), ("spring", "cubic")),
    (("sine", "cubic"), ("spring",)),
    (("cubic",), ("signed_square",)),
    (("signed_square",), ("cubic",)),
    (("spring", "signed_square", "cubic"), ("sine",)),
    (("dry", "viscous"), ("sigmoid",)),
    (("sigmoid",), ("dry", "viscous")),
    *(((old,), (new,)) for old in FRICTION for new in FRICTION if old != new),
    (("offset", "quadratic"), ("bias",)),
    (("bias", "quadratic"), ("offset",)),
    (("offset",), ("bias",)),
    (("bias",), ("offset",)),
)
_ATTACHED = {"sigmoid": "sharpness", "sine": "radian"}  # Weights that go when their term does.
_LAG = {"held": 0.5, "linear": 0.0, "smooth": 0.0}  # How late each hold acts, in samples.
_EVIDENCE = 11.0  # A useless term gains this many noise variances about once in a thousand times.
_TRAINING_SHARE = 0.75  # Of the rows. The others are held out.
_ROWS_RATIO = _TRAINING_SHARE / (1 - _TRAINING_SHARE)  # Training rows to each held-out one.
_LARGEST_PENALTY = 0.12  # Gaining this share of the cost counts, however correlated the residuals.
_NO_WANDERING = 0.15  # A share of the cost of a free decay.
_TYPICAL_SPEED = 0.4  # Of the largest. Random motion's mean speed is 0.3, and a sine's 0.6.
_PRECISION = 1e-4  # Of the output: residuals below this are the integrator's own.
# The wide search is slow, so it runs on the records' first rows, and only its last moves on all.
# A slow motion needs its cycles there, however finely it was sampled.
_SEARCH_ROWS, _SEARCH_ROWS_EACH, _SEARCH_CYCLES = 6000, 1000, 12


@dataclass(frozen=True, eq=False)
class Scored:
    """A trained candidate, with the logarithms of its mean squared errors.

    `penalty` is how much of the first a term must gain to be more than chance.
    """

    candidate: Candidate
    training: float
    held_out: float
    penalty: float
    residuals: Sequence[np.ndarray] = ()
    forced: bool = True

    @property
    def size(self) -> float:
        """A sine counts for more than a spring, so that no small swing gets one by chance."""
        names = self.candidate.names
        return len(names) + self.candidate.order + (0.5 if "sine" in names else 0.0)

    @property
    def held_out_rms(self) -> float:
        return float(np.exp(self.held_out / 2))

    @property
    def softens(self) -> bool:
        """Whether it has a polynomial spring that could be standing in for a sine."""
        w = self.candidate.all_weights
        return not w["sine"] and min(w["signed_square"], w["cubic"]) < 0

    def beats(self, other: "Scored") -> bool:
        extra = self.size - other.size
        if extra < 0:
            return not other.beats(self)
        penalty = min(self.penalty, other.penalty)
        gain, held_out_gain = other.training - self.training, other.held_out - self.held_out
        asked = _ROWS_RATIO * penalty / _EVIDENCE  # One noise variance, on the held-out rows.
        if extra == 0:
            return _ROWS_RATIO * gain + held_out_gain > asked
        if not (gain > extra * penalty and held_out_gain > asked):
            return False
        # A decay does not wander so far. Its record may be filtered, and lack a true term's
        # harmonics.
        return (not self.forced and min(gain, held_out_gain) > _NO_WANDERING) or self._is_steadier(
            other
        )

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
    # A run a million times too large is lost.
    if not (np.abs(whole) < 1e6 * rig.spread).all() or is_impossible(rig, candidate, residuals):
        return Scored(candidate, np.inf, np.inf, _LARGEST_PENALTY)
    held = np.concatenate([h[u] for h, u in zip(rig.held_out, rig.usable, strict=True)])
    floor = (_PRECISION * rig.spread) ** 2
    training = float(np.log(np.mean(whole[~held] ** 2) + floor))
    held_out = float(np.log(np.mean(whole[held] ** 2) + floor))
    independent = _TRAINING_SHARE * engine.independent_rows(residuals)
    penalty = max(min(_EVIDENCE / independent, _LARGEST_PENALTY), _EVIDENCE / np.sum(~held))
    return Scored(candidate, training, held_out, penalty, residuals, rig.forced)


def select(rig: Rig, choices: Choices) -> Candidate:
    """The best terms, order and hold, trained on the training rows."""
    each = max(_SEARCH_ROWS // len(rig.records), _SEARCH_ROWS_EACH)
    lengths = [int(max(each, _SEARCH_CYCLES * Sketch.of(r).period)) for r in rig.records]
    parts = [record.part(slice(n)) for record, n in zip(rig.records, lengths, strict=True)]
    # The first rows stand in for the rest only if they move half as much, and save half the work.
    pairs = zip(parts, rig.records, strict=True)
    lively = all(np.nanstd(part.output) > np.nanstd(whole.output) / 2 for part, whole in pairs)
    if not lively or 2 * sum(lengths) > sum(len(record.time) for record in rig.records):
        return _search(rig, choices).candidate
    rough = _search(replace(rig, records=parts), choices)
    best = improve(rig, choices, rough.candidate, swaps=False)
    added = set(best.candidate.names) - set(rough.candidate.names)
    # An error that has more than doubled, to over 2%, shows something that the start did not.
    doubled = not best.held_out < rough.held_out + 1.5  # In the logarithm of its square.
    if doubled and best.held_out_rms > 0.02 * rig.spread:
        best = min(best, _search(rig, choices), key=lambda scored: scored.held_out)
    elif added & {*FRICTION, "cubic", "sine"}:  # These may stand in for another term.
        best = improve(rig, choices, best.candidate)
    return best.candidate


def _first_fits(rig: Rig, choices: Choices, order: int) -> Iterator[Scored]:
    """A few families of model, each fitted from its own regression."""
    sketches = [Sketch.of(record) for record in rig.records]
    families = {(choices.allowed & set(family)) | choices.required for family in _FAMILIES[order]}
    for names in sorted(map(sorted, families)):
        if not choices.permit(order, set(names)):
            continue
        if rig.forced:
            names.append("gain")
        if "sigmoid" in names:
            names.append("sharpness")
        yield score(rig, first_fit(rig, sketches, order, choices, names))


def _search(rig: Rig, choices: Choices) -> Scored:
    """The best that each order can do from its best family, and then the better of those."""
    found: list[Scored] = []
    for order in choices.orders:
        firsts = list(_first_fits(rig, choices, order))
        start = min(firsts, key=lambda s: s.training + s.size * s.penalty)
        best = improve(rig, choices, start.candidate)
        for first in firsts:  # At a large swing, no single move leads from a polynomial to a sine.
            if best.softens and "sine" in first.candidate.names and first is not start:
                other = improve(rig, choices, first.candidate)
                best = other if other.beats(best) else best
        found.append(best)
        w = found[0].candidate.all_weights
        # The damping ratio is then below a half.
        rings = w["viscous"] ** 2 < w["spring"] + w["sine"]
        if rings and found[0].held_out_rms < 0.1 * rig.spread:
            break  # No first-order system could do that.
    return found[-1] if found[-1].beats(found[0]) else found[0]


def _swapped(
    rig: Rig, choices: Choices, old: Candidate, out: Sequence[str], into: Sequence[str]
) -> Candidate:
    """`old` with some terms replaced by others that do about the same at a typical amplitude."""
    w, speed = old.all_weights, _TYPICAL_SPEED * rig.motion[1]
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
        # At zero its sharpness would have no gradient.
        "sigmoid": force or 0.1 * sum(forces.values()) or 1e-3 * rig.motion[2],
        "dry": force,
        "drag": force / speed**2,
        "sine": abs(stiffness) if out else 0.0,
        "spring": stiffness if out else 0.0,
        # A sixth is the Taylor term. A seventh leaves room for the next, at a large swing.
        "cubic": -w["sine"] * w["radian"] ** 2 / 7 if out else 0.0,
    }
    # Each as stiff as the other at the largest swing.
    values["cubic"] += w["signed_square"] / rig.motion[0] if out else 0.0
    values["signed_square"] = w["cubic"] * rig.motion[0] if out else 0.0
    added = {name: w[name] + values.get(name, 0.0) for name in into}
    starts = old.starts.copy()
    if rig.measured == "displacement" and stiffness:
        # The rest position may be written as an offset of the sensor, or as a constant force.
        if "offset" in out and "bias" in into:
            added["bias"] = w["bias"] + w["offset"] * stiffness
            starts[:, 0] += w["offset"]
        elif "bias" in out and "offset" in into:
            added["offset"] = w["offset"] + w["bias"] / stiffness
            starts[:, 0] -= w["bias"] / stiffness
    if "sigmoid" in into:
        gentlest, sharpest = rig.sharpness_range(rig.split(old))
        added["sharpness"] = sharpest / 2 if "dry" in out else min(5 * gentlest, sharpest)
    if "sine" in into:
        added["radian"] = choices.radian
    attached = [_ATTACHED[name] for name in out if name in _ATTACHED]
    return replace(old.changed(*out, *attached, **added), starts=starts)


def _forecasts(rig: Rig, current: Candidate, absent: Sequence[str]) -> dict[str, float]:
    """The share of the cost that adding or dropping each term would change, were all linear."""
    names = [*rig.free(current), *absent]
    products = engine.gram(rig.blocks(current, names, rig.training, rig.split(current)))
    if not np.isfinite(products).all():
        return dict.fromkeys(names, 0.0)
    residuals, jacobian = engine.condensed(products)
    jacobian /= np.linalg.norm(jacobian, axis=0) + 1e-300
    sizes = np.sqrt(np.diag(products))
    present = [k for k in range(jacobian.shape[1]) if k >= len(names) or names[k] not in absent]

    def cost(columns: list[int], target: np.ndarray) -> float:
        step = np.linalg.lstsq(jacobian[:, columns], target, 1e-7)[0]
        return float(np.sum((target - jacobian[:, columns] @ step) ** 2)) + 1e-300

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

    def move(out: Sequence[str], into: Sequence[str]) -> Iterator[Candidate]:
        if choices.permit(current.order, (own - set(out)) | set(into)):
            yield _swapped(rig, choices, current, out, into)

    absent = [name for name in TERMS if name not in own and name != "sigmoid"]
    change = _forecasts(rig, current.changed(radian=choices.radian), absent)
    weakest_first = sorted(own & change.keys() & set(TERMS), key=change.__getitem__)
    # The forecast is only linear, so a move is tried if it is within a factor of two of paying.
    for name in weakest_first:
        if change[name] < 2 * best.penalty:
            yield from move([name], [])
    promising = [name for name in absent if change[name] > best.penalty / 2]
    for name in sorted(promising, key=lambda name: -change[name]):
        yield from move([], [name])
    for hold in choices.holds:
        if hold != current.hold:
            lag = (_LAG[current.hold] - _LAG[hold]) * rig.interval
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
        nonlinear_friction = own & {"dry", "drag"}
        if "sigmoid" not in own and (nonlinear_friction or set(promising) & set(FRICTION)):
            yield from move([], ["sigmoid"])
    # Terms that gain on the training data, but may not hold on the rest.
    for name in weakest_first:
        if change[name] < 1.0:  # Without it, the cost would grow by less than a factor of e.
            yield from move([name], [])


def improve(rig: Rig, choices: Choices, start: Candidate, swaps: bool = True) -> Scored:
    """Move to the first better neighbour until there is none."""
    best = score(rig, rig.train(start, rig.training)[0])
    visited, rejected = {best.candidate.key}, set()
    while np.isfinite(best.training):
        for neighbour in _neighbours(rig, choices, best, swaps):
            if neighbour.key in visited or (neighbour.key, best.candidate.key) in rejected:
                continue
            tolerance = best.penalty / 50  # Steps that gain less cannot decide the comparison.
            rough, _ = rig.train(neighbour, rig.training, evaluations=14, tolerance=tolerance)
            if score(rig, rough).beats(best):
                best = score(rig, rig.train(rough, rig.training)[0])
                visited.add(neighbour.key)
                break
            rejected.add((neighbour.key, best.candidate.key))
        else:
            break
    return best

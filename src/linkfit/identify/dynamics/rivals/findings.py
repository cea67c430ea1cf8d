"""What a search for rivals means for the user: in words, and as the options that mend it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from linkfit.identify.dynamics.conditions import degrees_between
from linkfit.identify.dynamics.rivals.plain import Explanation, PlainModel
from linkfit.identify.dynamics.rivals.reading import Fault, Reading
from linkfit.identify.dynamics.rivals.search import Rivals, Search

#: Efforts within these multiples of the file's are honest: its masses may be 30% off either way,
#: and a payload adds a little.
HONEST = (2 / 3, 1.5)
_NOTABLE = 1.35  # Times the file's, either way. It may be honest, but is worth a word.
_UNITS = {1000.0: "mN·m", 100.0: "N·cm", 0.001: "kN·m"}
_OVER_RATING = 3.0  # No motor gives so many times its rating for a whole log.
_QUARTER_TURN = np.radians(10)  # A zero this near to quarter turns may be exactly those.
_CHANCE = 4.5  # Of the cost: three standard errors.
#: A fault of five standard errors would pass unseen. These make that 5°, 10% and a third.
_UNCHECKED_ZERO, _UNCHECKED_RATIO, _UNCHECKED_GAIN = np.radians(1), 0.02, 0.06


@dataclass(frozen=True)
class Finding:
    """Something that the logs show of an assumption, or cannot show.

    `cause` is gravity, order, signs, zeros, ratios, scale, springs or masses. `options` are the
    keywords that mend all that was found with it. Findings with different `options` are rivals.
    """

    cause: str
    joints: tuple[str, ...]
    text: str
    options: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Wording:
    """For a `search`. If gravity was `stated`, another direction is the user's to accept."""

    search: Search
    stated: bool

    @property
    def _model(self) -> PlainModel:
        return self.search.model

    def _names(self, joints: Any) -> tuple[str, ...]:
        return tuple(np.array(self._model.chain.joint_names)[joints].tolist())

    def explanations(self, rivals: Rivals) -> list[list[Finding]]:
        """The findings of each explanation that the user must choose from, best first."""
        undecided = any(map(self.search.material, rivals.others))
        found = [self.findings(one, undecided) for one in (rivals.best, *rivals.others)]
        return [findings for findings in found if findings] if found[0] else []

    def findings(self, found: Explanation, undecided: bool = False) -> list[Finding]:
        """A tilt is only among them if it is `undecided`, or goes against what was stated."""
        faults, reading = self.search.material(found), self._rounded(found)
        tilt_is_fitted = reading.tilted and not self.stated and not undecided
        if reading.tilted and (tilt_is_fitted or self.search.is_slight_tilt(reading)):
            faults = [fault for fault in faults if fault.assumption != "gravity"]
        findings = [
            self._finding(reading, fault) for fault in faults if fault.assumption != "scale"
        ]
        gains = np.ones(len(reading.zeros))
        if not self.search.free_gains:
            scale, gains = self._scale(found, any(f.assumption == "scale" for f in faults))
            findings += scale
        options = self._options(reading, faults, gains * reading.effort_signs)
        return [replace(finding, options=options) for finding in findings]

    def _rounded(self, found: Explanation) -> Reading:
        """With zeros at whole quarter turns, as conventions have them, if those do as well."""
        reading = found.reading
        quarters = np.pi / 2 * np.rint(reading.zeros / (np.pi / 2))
        near = (np.abs(reading.zeros - quarters) < _QUARTER_TURN) & ~self._model.chain.prismatic
        near &= quarters != 0
        if not near.any():
            return reading
        rounded = replace(reading, zeros=np.where(near, quarters, reading.zeros))
        loss = self.search.gain(self._model.explain(rounded), found)
        return rounded if loss < _CHANCE else reading

    def _finding(self, reading: Reading, fault: Fault) -> Finding:
        j, chain = fault.joint, self._model.chain
        joints = self._names(slice(None) if j is None else [j])
        if fault.assumption == "order":
            return self._order(reading)
        if fault.assumption == "gravity":
            joints, text = (), self._gravity(reading)
        elif j is None:
            text = "all efforts have the opposite sign"
        elif fault.assumption == "zeros":
            zero = reading.zeros[j]
            amount = f"{1000 * zero:.0f} mm" if chain.prismatic[j] else f"{np.degrees(zero):.1f}°"
            text = f"the zero of {joints[0]} is off: the joint is at {amount} where it reads 0"
        elif fault.assumption == "springs":
            text = f"{joints[0]} has a spring or counterbalance, which the robot's file lacks"
        elif fault.assumption == "ratios":
            text = self._ratio(reading, j)
        elif reading.position_signs[j] == reading.effort_signs[j]:
            text = f"both the position and the effort of {joints[0]} have the opposite sign"
        else:
            what = "position" if reading.position_signs[j] < 0 else "effort"
            text = f"the {what} of {joints[0]} has the opposite sign"
        return Finding(fault.assumption, joints, text)

    def _ratio(self, reading: Reading, joint: int) -> str:
        (name,), ratio = self._names([joint]), np.exp(reading.log_ratios[joint])
        text = f"the positions of {name} have a wrong scale"
        if reading.geared:
            text = f"the gear ratio of {name} is wrong, and with it the scale of its efforts"
        return f"{text}: it moves {ratio:.3g} times as far as the log says"

    def _gravity(self, reading: Reading) -> str:
        assumed = self._model.chain.gravity
        if reading.gravity is None or not reading.tilted:
            return "the efforts lack gravity, as the torques that a Franka is commanded do"
        if not assumed.any():
            return "the efforts hold gravity, which was given as zero"
        angle = degrees_between(reading.gravity, assumed)
        return f"the base is tilted, so that gravity is {angle:.1f}° from the assumed direction"

    def _order(self, reading: Reading) -> Finding:
        usual = np.arange(len(reading.zeros))
        orders = {"positions": reading.positions, "efforts": reading.efforts}
        if np.array_equal(reading.positions, reading.efforts):
            orders = {"columns": reading.positions}
        texts = []
        for what, order in orders.items():
            moved = np.flatnonzero(order != usual)
            if len(moved) == 2:
                (a, b), (j, k) = self._names(moved), moved + 1
                texts.append(f"the {what} of {a} and {b} (joints {j} and {k}) are swapped")
            elif len(moved):
                names = self._names(np.argsort(order))
                kind = "alphabetical" if list(names) == sorted(names) else "another"
                texts.append(f"the {what} are in {kind} order")
        moved = (reading.positions != usual) | (reading.efforts != usual)
        return Finding("order", self._names(moved), ", and ".join(texts))

    def _scale(self, found: Explanation, uneven: bool) -> tuple[list[Finding], np.ndarray]:
        """Any finding, and what the gains (motors,) must be multiplied by."""
        model, reading = self._model, found.reading
        if not reading.log_gains[model.driven].all():  # A slight gain is no cause for a change.
            for fault in set(reading.faults) - set(self.search.material(found)):
                if fault.assumption == "scale":
                    reading = reading.without(fault)
        gains = np.ones(len(reading.zeros))
        if uneven:
            gains = np.abs(model.gains(replace(reading, geared=False)))
        everyone, scale = self._names(slice(None)), found.scale
        if uneven and reading.rated:
            ratings = model.chain.effort_limit / np.abs(model.units)
            whole = 10 ** np.rint(np.log10(scale * ratings.max()))
            text = f"the efforts are shares of each joint's rating, of which {whole:g} is the whole"
            return [Finding("scale", everyone, text)], gains * ratings.max() / whole
        findings = []
        if uneven:
            odd = np.flatnonzero(reading.log_gains)
            factors = ", ".join(f"{1 / gain:.3g}" for gain in gains[odd])
            text = f"the efforts of {', '.join(self._names(odd))} are {factors} times what"
            findings.append(Finding("scale", self._names(odd), f"{text} the other joints' imply"))
            if len(odd) > 1 and not self.search.any_scale and HONEST[0] < scale < HONEST[1]:
                gains, scale = gains / scale, 1.0  # Then none can be taken to be in N·m.
        if not self.search.any_scale and not HONEST[0] < scale < HONEST[1]:
            text = f"the efforts' scale is {scale:.3g} times what the robot's masses need"
            for size, unit in _UNITS.items():
                if HONEST[0] < scale / size < HONEST[1]:
                    scale, text = size, f"{text}, as if they were in {unit}"
            if scale < 1:
                text += ", as if they were currents"
            return [*findings, Finding("scale", everyone, text)], gains / scale
        load = model.sizes[reading.efforts] * gains / model.chain.effort_limit
        over = load > _OVER_RATING
        if "scale" not in self.search.trusted and over.any() and np.median(load) < 1:
            text = f"the efforts of {', '.join(self._names(over))} are far beyond the rating"
            findings.append(Finding("scale", self._names(over), text))
            gains = gains / np.where(over, 10 ** np.ceil(np.log10(load.clip(1)) + 0.5), 1)
        return findings, gains

    def _options(
        self, reading: Reading, faults: Sequence[Fault], gains: np.ndarray
    ) -> dict[str, Any]:
        """Each is the whole new value, with all that the logs were already read by."""
        wiring, options, signs = self._model.wiring, dict[str, Any](), reading.position_signs
        if Fault("order") in faults:
            positions = list(self._names(np.argsort(wiring.position_order[reading.positions])))
            efforts = list(self._names(np.argsort(wiring.effort_order[reading.efforts])))
            if wiring.numbered and positions == efforts:
                options["joints"] = positions
            else:
                orders = {"position_order": positions, "effort_order": efforts}
                usual = list(self._model.chain.joint_names)
                was = {"position_order": wiring.position_order, "effort_order": wiring.effort_order}
                options |= {
                    key: order
                    for key, order in orders.items()
                    if order != usual or (np.diff(was[key]) < 0).any()
                }
        scaled = [Fault("ratios", j) in faults for j in range(len(signs))]
        ratios = np.where(scaled, _short(np.exp(-reading.log_ratios), 4), 1.0)
        if (signs * ratios != 1).any():  # A gear ratio changes the effort too, and its sign.
            N = (signs * ratios)[:, None] * wiring.transmission
            gains = gains if reading.geared else gains / ratios
            options["transmission"] = _short(np.diag(N) if _is_diagonal(N) else N.ravel(), 10)
        if not self.search.free_gains and (gains * signs != 1).any():
            options["gain"] = as_option(wiring.gain * gains * signs)
        if any(shifted := [Fault("zeros", j) in faults for j in range(len(signs))]):
            options["zero"] = _short(wiring.zero + np.where(shifted, reading.zeros, 0), 5)
        if reading.sprung:
            sprung = sorted([*self._model.motors.sprung, *reading.sprung])
            options["springs"] = list(self._names(sprung))
        if Fault("gravity") in faults and reading.gravity is not None:
            options["gravity"] = _short(reading.gravity.round(3), 5)
        return options

    def unchecked(self, rivals: Rivals) -> Iterator[Finding]:
        """The assumptions that these logs would not have contradicted, had they been wrong."""
        best, usual = rivals.best, np.arange(len(rivals.best.reading.zeros))

        def error(joint: int, name: str) -> float:
            """With this amount set free, and first among those that are."""
            reading = best.reading.changed(None, **{"zeros": 0, "log_ratios": 0, name: 0})
            reading = reading.changed(joint, **{name: 1e-6})
            errors = self._model.step(replace(best, reading=reading))[1]
            return float(errors[0] / np.sqrt(np.median(best.worth)))

        for finding in self.findings(rivals.suspect, True) if rivals.suspect else []:
            yield replace(finding, text=f"a faint sign that {finding.text}")
        signs = {f.joint for one in rivals.unseen for f in one.reading.faults if f[0] == "signs"}
        moved = [one.reading.positions != usual for one in rivals.unseen]
        doubts = {
            ("order", "order"): np.any([usual < 0, *moved], axis=0),
            ("signs", "direction"): np.isin(usual, [j for j in signs if j is not None]),
            ("zeros", "zero"): np.array(
                [error(j, "zeros") > _UNCHECKED_ZERO for j in usual.tolist()]
            ),
            ("ratios", "gear ratio"): np.array(
                [error(j, "log_ratios") > _UNCHECKED_RATIO for j in usual.tolist()]
            ),
        }
        if not self.search.free_gains:
            unseen = np.array([error(j, "log_gains") > _UNCHECKED_GAIN for j in usual.tolist()])
            doubts["scale", "efforts' scale"] = (
                unseen | self.search.any_scale
            ) & self._model.driven
        if not self.search.any_scale and abs(np.log(best.scale)) > np.log(_NOTABLE):
            text = f"why the efforts are {best.scale:.2g} times what the file's masses need"
            yield Finding("scale", self._names(usual), f"{text}, which was put down to the masses")
            del doubts["scale", "efforts' scale"]
        elif not (self.search.any_scale or self.search.free_gains):
            yield Finding("scale", (), "a scale that all efforts share, beyond what the masses say")
        for (cause, words), joints in doubts.items():
            if joints.any() and cause not in self.search.trusted:
                names = self._names(joints)
                which = "any joint" if joints.all() else ", ".join(names)
                yield Finding(cause, names, f"the {words} of {which}")


def question(explanations: Sequence[Sequence[Finding]], poor: bool) -> str:
    """The failure of a fit whose logs have these explanations, of which the best may be `poor`."""
    best = explanations[0]
    if poor:
        return (
            "The logs do not fit the robot, however they are read. Check that they are of this "
            "robot, and that their columns belong to these joints and to the same instants. They "
            f"fit least badly if {offer(best)} The old values are kept."
        )
    if len(explanations) == 1:
        lines = [f"The logs do not fit the robot as they were read: {offer(best)}"]
    else:
        lines = [
            f"The logs do not fit the robot as they were read, and cannot tell why. Each of these "
            f"{len(explanations)} would explain them, as others might. A wrong choice gives a "
            "wrong model:",
            *(f"\n- {offer(one)}" for one in explanations),
            "\nFind out on the machine which it is, or record a more varied motion.",
        ]
    causes = list(dict.fromkeys(finding.cause for one in explanations for finding in one))
    if any("lack gravity" in finding.text for finding in best):
        lines.append(
            "That gives a model of those efforts, which does not hold the arm up. For one that "
            "does, log the measured torques."
        )
    if "scale" in causes:
        lines.append(
            "Such gains rest on the file's masses: take the maker's, or measure them with "
            "`loaded=` and `load_mass=`. If the arm has a counterbalance, give `springs=` instead."
        )
    trust = causes[0] if len(causes) == 1 else causes
    lines.append(
        f"If the logs were read rightly, give `trust={trust!r}`, or `rough_masses=True` if the "
        "file's masses are only placeholders."
    )
    return " ".join(lines).replace(" \n", "\n")


def offer(findings: Sequence[Finding]) -> str:
    options = " ".join(f"`{key}={value!r}`" for key, value in findings[0].options.items())
    return f"{'; and '.join(finding.text for finding in findings)}. To mend that, give {options}."


def as_option(gains: np.ndarray) -> float | list[float]:
    short = _short(gains, 4)
    return short[0] if len(set(short)) == 1 else short


def _short(values: np.ndarray, digits: int) -> list[float]:
    """Numbers as someone would type them."""
    rounded = [float(f"{value:.{digits}g}") for value in values]
    return [int(value) if value.is_integer() else value for value in rounded]


def _is_diagonal(matrix: np.ndarray) -> bool:
    return np.array_equal(matrix, np.diag(np.diag(matrix)))

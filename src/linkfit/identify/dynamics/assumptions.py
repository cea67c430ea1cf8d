"""Testing what a fit assumes: of the logs before it, and of the masses after it."""

from dataclasses import dataclass, replace

import numpy as np

from linkfit.identify.dynamics.conditions import Conditions
from linkfit.identify.dynamics.design import Design
from linkfit.identify.dynamics.evidence import joint_rms
from linkfit.identify.dynamics.masses import MassPrior, likely_payload
from linkfit.identify.dynamics.noise import Noise
from linkfit.identify.dynamics.payload import misread_scale
from linkfit.identify.dynamics.result import DynamicsFit
from linkfit.identify.dynamics.rivals.findings import (
    HONEST,
    Finding,
    Wording,
    as_option,
    offer,
    question,
)
from linkfit.identify.dynamics.rivals.plain import PlainModel
from linkfit.identify.dynamics.rivals.residuals import FAR_ABOVE_NOISE
from linkfit.identify.dynamics.rivals.search import Rivals, Search
from linkfit.identify.dynamics.task import DynamicsTask
from linkfit.identify.engine import rms

#: Of a joint's effort. Masses are implausible if no believable ones come this near to theirs.
_IMPLAUSIBLE = 0.2
_LIGHT_JOINT = 0.05  # Of the largest effort. Less may be a cable's pull, or a sensor's drift.
_FAR_WORSE, _MATTERS = 3.0, 0.05  # Times the plain model's error, and of what varies in the logs.
_WORSE = 1.5  # Times the plain model's error at a joint. A sound fit does about as well as that.
_ROWS = 600


@dataclass(frozen=True, eq=False)
class Assumptions:
    """What the `rivals` say of a task. `explanations` are those that the user must choose from."""

    task: DynamicsTask
    wording: Wording
    rivals: Rivals
    explanations: list[list[Finding]]

    @classmethod
    def tested(
        cls, task: DynamicsTask, design: Design, noise: Noise, fits_tilt: bool
    ) -> "Assumptions":
        """On a `design` of the bare logs, which have this `noise`.

        Unless the method `fits_tilt`, one is for the user to give.
        """
        model = PlainModel(
            design,
            task.wiring,
            noise,
            coupling=task.coupling,
            known_masses=task.known_masses,
            sprung=task.sprung,
        )
        any_scale = bool(task.loaded) or not task.known_masses or "scale" in task.trusted
        # With no masses to go by, any link's weight would pass for a counterbalance.
        trusted = task.trusted if task.known_masses else {*task.trusted, "springs"}
        search = Search(model, trusted, free_gains=bool(task.loaded), any_scale=any_scale)
        stated = task.payload or task.robot.setup.gravity is not None or not fits_tilt
        wording = Wording(search, stated)
        rivals = search.run()
        return cls(task, wording, rivals, wording.explanations(rivals))

    @property
    def design(self) -> Design:
        return self.wording.search.model.design

    @property
    def failure(self) -> str | None:
        if not self.explanations:
            return None
        return question(self.explanations, self.rivals.best.is_poor) + self._each_alone

    @property
    def _each_alone(self) -> str:
        if len(self.task.logs) == 1:
            return ""
        return " All logs are read alike, so fit each alone first, in case only one is at fault."

    def conditions(self, design: Design) -> Conditions:
        """Where the fit of a `design`'s lag, gravity and gains starts."""
        task, search, best = self.task, self.wording.search, self.rivals.best
        reading = best.reading
        tilted = reading.tilted and not self.wording.stated and not search.is_level(reading)
        chain = (
            replace(design.chain, gravity=search.model.gravity(reading)) if tilted else design.chain
        )
        lag, late = self.rivals.timing.lag, self.rivals.timing.late
        design = replace(design, chain=chain, lag=lag, late=late, margin=abs(lag))
        start = Conditions(design, task.coupling, "timing" not in task.trusted, tilted)
        if task.load_mass is None:
            return start
        return start.with_gains(search.model.gains(reading) / best.scale).carrying(task.load_mass)

    def missed_payload(self, design: Design, errors: np.ndarray) -> np.ndarray | None:
        """(10,): the load that the plain model sees, if a fit's `errors` (joints,) are above its.

        A fit changes each link in proportion, so a light wrist does not grow into a heavy load.
        """
        best, chain = self.rivals.best, self.task.robot.chain
        if not (errors > _WORSE * best.unexplained * design.measured.std(axis=0)).any():
            return None
        inertias = best.inertias.reshape(-1, 10) / (best.scale if self.task.loaded else 1.0)
        load = likely_payload(chain, inertias)
        return load if load[0] > chain.bodies[chain.depth - 1].inertia[0] / 2 else None

    def implausible_masses(self, design: Design, inertias: np.ndarray) -> Finding | None:
        """The finding, if fitted `inertias` (bodies, 10) are no believable change of the file's."""
        task = self.task
        if task.payload or not task.known_masses or "scale" in task.trusted:
            return None
        rows = slice(None, None, 1 + len(design.measured) // _ROWS)
        sizes, turning = joint_rms(design.measured), ~design.chain.prismatic
        for kind in (turning, ~turning):
            sizes[kind] += _LIGHT_JOINT * sizes[kind].max(initial=0.0) + 1e-12
        rigid, a = design.rigid[rows] / sizes[:, None], design.picked("a")[rows]
        # A rotor could stand in for what follows a joint's own acceleration.
        rigid -= (
            a[..., None]
            * np.einsum("rj,rjk->jk", a, rigid)
            / (np.sum(a**2, axis=0)[:, None] + 1e-300)
        )
        table, prior = rigid.reshape(-1, inertias.size), MassPrior.of(task.robot.chain)
        nearest = prior.nearest_believable(table, table @ inertias.ravel())
        misses = joint_rms(rigid @ (inertias.ravel() - nearest))
        if misses.max() < _IMPLAUSIBLE:
            return None
        fitted, own = (joint_rms(rigid @ x) for x in (inertias.ravel(), prior.usual))
        j, names = int(misses.argmax()), np.array(task.robot.joint_names)
        change = f"are {fitted[j] / own[j]:.2g} times the file's in size, and " if own[j] else ""
        text = (
            f"the fitted masses are implausibly far from the file's: their efforts at {names[j]} "
            f"{change}{misses[j]:.0%} from any that a payload and an error in the masses would give"
        )
        joints = tuple(names[misses >= _IMPLAUSIBLE].tolist())
        return Finding("masses", joints, text, {"rough_masses": True})

    def impossible_masses(self, design: Design, training: np.ndarray) -> Finding | None:
        """The finding, if a fit's `training` errors (joints,) are far above the plain model's.

        That one's inertias need not be those of any body.
        """
        if self.task.payload or self.task.loaded:
            return None
        spread = design.measured.std(axis=0)
        plain = rms(self.rivals.best.unexplained * spread)
        if rms(training) < max(_FAR_WORSE * plain, _MATTERS * rms(spread)):
            return None
        text = (
            f"no possible masses were found that explain the logs: they miss {rms(training):.3g}, "
            f"where impossible ones would miss {plain:.3g}"
        )
        return Finding("masses", tuple(self.task.robot.joint_names), text, {"rough_masses": True})

    def unexplained(self, fit: DynamicsFit) -> str | None:
        """The failure of a fit that misses much of what the bodies need, for no known cause."""
        if fit.noise is None or not self.rivals.best.is_poor or "order" in self.task.trusted:
            return None
        rigid = np.concatenate(
            [t.measured - t.friction for t in fit.traces if t.friction is not None]
        )
        share = fit.held_out_error / (rms(rigid.std(axis=0)) + 1e-300)
        if share < _IMPLAUSIBLE or fit.held_out_error < FAR_ABOVE_NOISE * rms(fit.noise):
            return None
        hint = f" It may be that {offer(suspected)}" if (suspected := self.suspected) else ""
        return (
            f"The fit failed: it still misses {share:.0%} of what the links' masses cause, far "
            f"above the logs' noise, and no other reading of them is clearly right.{hint} Check "
            "any options that you were offered, the robot's geometry, the gear ratios, and that "
            "nothing touched the arm. To take such a fit, give `trust='order'`. The old values "
            f"are kept.{self._each_alone}"
        )

    @property
    def suspected(self) -> list[Finding]:
        """The findings of a rival that did better, but not enough to stand by itself."""
        return self.wording.findings(self.rivals.suspect, True) if self.rivals.suspect else []

    def scale_of_payload(self, design: Design) -> tuple[str, list[Finding]] | None:
        """The failure of a payload's fit, if the arm's own efforts are out of scale."""
        task = self.task
        if not task.payload or "scale" in task.trusted:
            return None
        if not (scale := misread_scale(task.robot, design)):
            return None
        text = (
            f"the arm's own efforts are {scale:.3g} times its model's, which would pass for a load"
        )
        options = {"gain": as_option(task.wiring.gain / scale)}
        findings = [Finding("scale", tuple(task.robot.joint_names), text, options)]
        return (
            f"The fit failed: {offer(findings)} If the logs were read rightly, fit the bare arm "
            "first, or give `trust='scale'`. The old values are kept."
        ), findings

    def misweighed_load(self, conditions: Conditions) -> tuple[str, list[Finding]] | None:
        """The failure of a fit whose gains make the whole arm unlike its file, in proportion."""
        task, best, errors = self.task, self.rivals.best, conditions.gain_errors
        if errors is None or conditions.gains is None:
            return None
        if not task.known_masses or "scale" in task.trusted:
            return None
        ratios = conditions.gains * best.scale / self.wording.search.model.gains(best.reading)
        scale = abs(float(ratios[errors.argmin()]))
        if HONEST[0] < scale < HONEST[1]:
            return None
        text = f"by this load, the arm's own masses are {scale:.2g} times its file's"
        finding = Finding("masses", tuple(task.robot.joint_names), text, {"rough_masses": True})
        return self.doubt(finding), [finding]

    def doubt(self, masses: Finding) -> str:
        """The failure of a fit with implausible `masses`."""
        if self.task.loaded:
            check = "Check that `load_mass=` is in kg, and that only `loaded=` logs have the load."
        elif suspected := self.suspected:
            check = f"It may be that {offer(suspected)}"
        else:
            check = "Check that this is the logged robot, and the logs' units, order and zeros."
        if self.task.known_masses:
            check += " If the file's masses are only placeholders, give `rough_masses=True`."
        return f"The fit failed: {masses.text}. {check} The old values are kept."

"""What the data determined: parameters with error bars, and which joints need more motion."""

from collections.abc import Iterator

import numpy as np
from scipy import linalg

from linkfit.identify import engine
from linkfit.identify.dynamics.design import Design
from linkfit.identify.dynamics.regression import TERMS, Estimate
from linkfit.identify.dynamics.training import Plan
from linkfit.parameter import Parameter
from linkfit.robot import workspace
from linkfit.robot.drive import LINEAR

INERTIA_NAMES = ("mass", "mx", "my", "mz", "Ixx", "Ixy", "Iyy", "Ixz", "Iyz", "Izz")
INERTIA_UNITS = ("kg", *["kg·m"] * 3, *["kg·m²"] * 6)
DOUBT = 0.1  # Of a joint's effort: a prediction less certain than this is poorly excited.


def _anywhere(design: Design) -> tuple[np.ndarray, np.ndarray]:
    """The regressor (states, joints, inertias) all over the limits, and those accelerations."""
    rng, q = np.random.default_rng(0), workspace.random_configurations(design.chain, 300, 0)
    v, a = (rng.normal(size=q.shape) * design.picked(k).std(axis=0).mean() for k in "va")
    return design.regressor(q=q, v=v, a=a)["regressor"], a


def base_parameters(regressor: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
    """The sums of inertias that any motion could show: each one's leading column and its shares."""
    table = regressor.reshape(-1, regressor.shape[2])
    sizes = np.linalg.norm(table, axis=0)
    kept: list[int] = []
    # Tensors before moments and masses, and inner links first, as is the custom.
    for column in sorted(range(len(sizes)), key=lambda k: (k // 10, -(k % 10))):
        tried = table[:, [*kept, column]] / (sizes[[*kept, column]] + 1e-300)
        if sizes[column] > 1e-3 * np.median(sizes) and linalg.svdvals(tried)[-1] > 1e-2:
            kept.append(column)
    shares = np.linalg.lstsq(table[:, kept], table)[0]
    shares[np.abs(shares) < 1e-7] = 0
    yield from sorted(zip(kept, shares, strict=True), key=lambda pair: pair[0])


class Evidence:
    """The uncertainty of an estimate, from the data alone."""

    def __init__(self, design: Design, plan: Plan, estimate: Estimate) -> None:
        self.design, self.plan, self.estimate = design, plan, estimate
        regression, chain = plan.regression, design.chain
        self.bodies = [body.joint for body in chain.bodies] if plan.shapes else ["payload"]
        first = 0 if plan.shapes else 10 * (chain.depth - 1)
        regressor, self.accelerations = _anywhere(design)
        self.anywhere = regressor[..., first:][..., : estimate.inertias.size]
        self.base = list(base_parameters(self.anywhere))
        self.leads = [lead for lead, _ in self.base]
        everything = np.ones(len(design.measured), bool)
        blocks = zip(
            regression.blocks(plan.choice, estimate, everything), regression.weights, strict=True
        )
        size = estimate.inertias.size
        self.doubt = engine.uncertainty(
            (w * r, w * np.c_[J[:, self.leads], J[:, size:]]) for (r, J), w in blocks
        )
        self.efforts = np.sqrt(np.mean(design.measured**2, axis=0))

    def parameters(self) -> Iterator[Parameter]:
        """A star marks a sum with parameters of outer links, which no motion can tell apart."""
        values = self.estimate.inertias.ravel()
        pulls = np.sqrt(np.mean(self.anywhere**2, axis=0)) / (self.efforts[:, None] + 1e-12)
        for k, (lead, shares) in enumerate(self.base):
            name = f"{self.bodies[lead // 10]}/{INERTIA_NAMES[lead % 10]}" + "*" * int(
                np.count_nonzero(shares) > 1
            )
            yield self.doubt.parameter(
                name, shares @ values, INERTIA_UNITS[lead % 10], k, DOUBT / pulls[:, lead].max()
            )
        chain, column = self.design.chain, len(self.base)
        for m, motor in enumerate(self.plan.choice.motors):
            joint = chain.joint_names[m]
            units = {"e": "N", "q": "m"} if chain.prismatic[m] else {"e": "N·m", "q": "rad"}
            for k, term in enumerate(TERMS):
                if term in motor.terms:
                    size = engine.rms(self.plan.regression.terms[motor.shape_of(term), :, m, k])
                    value, unit = self.estimate.drive[m, k], LINEAR[term].format(**units)
                    yield self.doubt.parameter(
                        f"{joint}/{term}",
                        value,
                        unit,
                        column,
                        DOUBT * self.efforts[m] / (size + 1e-300),
                    )
                    column += 1

    def shortcomings(self) -> dict[str, str]:
        """For each joint that needs more motion, why."""
        v, names = self.design.picked("v"), self.design.chain.joint_names
        # Rotors count too: on an inner joint, only their sum with the link's inertia shows.
        gearing = self.plan.regression.gearing
        rotors = np.nonzero(self.plan.choice.mask)[1] == TERMS.index("rotor")
        drive = np.zeros((40, len(rotors)))
        reasons, top = {}, np.abs(v).max()
        for j, name in enumerate(names):
            rows = self.anywhere[:40, j]
            drive[:, rotors] = self.accelerations[:40] @ gearing.T * gearing[:, j]
            doubt = np.median(
                [self.doubt.error(slope) for slope in np.c_[rows[:, self.leads], drive]]
            )
            usual = max(self.efforts[j], engine.rms(rows @ self.estimate.inertias.ravel()))
            fastest = np.abs(v[:, j]).max()
            if self.plan.shapes and fastest < 0.02 * top:
                reasons[name] = "it hardly moves"
            elif self.plan.shapes and min(v[:, j].max(), -v[:, j].min()) < 0.1 * fastest:
                reasons[name] = (
                    "it moves in one direction only, so friction and offset are confused"
                )
            elif doubt > DOUBT * usual:
                amount = f"uncertain by {doubt / usual:.0%}" if doubt < usual else "unknown"
                reasons[name] = f"its effort in postures that the logs do not visit is {amount}"
        return reasons

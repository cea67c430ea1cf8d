"""What simulation error determined: parameters with error bars, and the joints that need more."""

from collections.abc import Collection

import numpy as np

from linkfit.identify import engine
from linkfit.identify.dynamics.evidence import DOUBT, INERTIA_NAMES, INERTIA_UNITS, base_parameters
from linkfit.identify.dynamics.shooting import Shooter, Weights
from linkfit.identify.dynamics.unknowns import Unknowns
from linkfit.identify.dynamics.windows import Windows
from linkfit.parameter import Parameter
from linkfit.robot import workspace
from linkfit.robot.description import Chain
from linkfit.robot.drive import LINEAR, SHAPES
from linkfit.robot.dynamics import regressor_network


def evidence(
    chain: Chain,
    unknowns: Unknowns,
    shooter: Shooter,
    weights: Weights,
    terms: Collection[str],
    windows: Windows,
    weighed: bool,
) -> tuple[tuple[Parameter, ...], dict[str, str]]:
    """The parameters, and for each joint that needs more motion, why.

    Unless `weighed`, the errors take the scale of the masses as given.
    """
    anywhere, pushes = _anywhere(chain, windows)
    columns = (10 * unknowns.varied[:, None] + np.arange(10)).ravel()
    base = list(base_parameters(anywhere[..., columns]))
    leads = columns[[lead for lead, _ in base]]
    free = unknowns.free(terms)[unknowns.space.size :]
    used = np.r_[leads, unknowns.fixed.size + np.flatnonzero(free)]
    own = (weights["inertias"] - unknowns.fixed).ravel()[columns]
    values = np.array([shares @ own for _, shares in base])
    effort = np.sqrt(np.mean((anywhere @ weights["inertias"].ravel()) ** 2, axis=0))
    effort = np.maximum(effort, np.sqrt(np.mean(windows.effort**2, axis=(0, 1))))
    pulls = np.sqrt(np.mean((anywhere[..., leads] / effort[:, None]) ** 2, axis=0)).max(axis=0)

    varied = {name: weights[name] for name in unknowns.names}
    misses, _ = shooter.misses(varied, windows, shooter.misses(varied, windows, windows.starts)[1])
    tables = [misses[:, :, j].reshape(-1, misses.shape[-1]) for j in range(len(effort))]
    blocks = [(table[:, 0], table[:, 1 + used]) for table in tables]
    if not weighed:
        scale = np.r_[values * pulls**2, np.zeros(free.sum())] / np.sum((values * pulls) ** 2)
        blocks.append((np.zeros(1), scale[None] * np.linalg.norm(windows.q.std(axis=1))))
    doubt = engine.uncertainty(blocks)

    parameters = []
    for k, (lead, shares) in enumerate(base):
        owner = chain.bodies[lead // 10].joint if unknowns.scales else "payload"
        name = f"{owner}/{INERTIA_NAMES[lead % 10]}" + "*" * int(np.count_nonzero(shares) > 1)
        parameters.append(
            doubt.parameter(name, values[k], INERTIA_UNITS[lead % 10], k, DOUBT / pulls[k])
        )
    motors = [(term, m) for term in unknowns.scales for m in range(len(effort))]
    for k, index in enumerate(np.flatnonzero(free), len(base)):
        term, m = motors[index]
        units = {"e": "N", "q": "m"} if chain.prismatic[m] else {"e": "N·m", "q": "rad"}
        name, unit = f"{chain.joint_names[m]}/{term}", (LINEAR | SHAPES)[term].format(**units)
        usual = DOUBT * unknowns.scales[term][m]
        parameters.append(doubt.parameter(name, weights[term][m], unit, k, usual))

    rows = np.pad(anywhere[:40][..., leads], ((0, 0), (0, 0), (0, free.sum())))
    if unknowns.drive and "rotor" in unknowns.scales:
        # A first joint's rotor and link cannot be told apart, but their sum can be known.
        gearing, labels = unknowns.drive.gearing, unknowns.labels[unknowns.space.size :][free]
        rotors = len(base) + np.flatnonzero(labels == "rotor")
        rows[..., rotors] = (pushes[:40] @ gearing.T)[:, None] * gearing.T
    doubts = np.median(np.apply_along_axis(doubt.error, 2, rows), axis=0) / effort
    return tuple(parameters), _shortcomings(chain, windows, doubts, bool(unknowns.scales))


def _shortcomings(
    chain: Chain, windows: Windows, doubts: np.ndarray, whole_arm: bool
) -> dict[str, str]:
    reasons, pace = {}, np.abs(windows.v).max(axis=(0, 1))
    for j, name in enumerate(chain.joint_names):
        if whole_arm and pace[j] < 0.02 * pace.max():
            reasons[name] = "it hardly moves"
        elif doubts[j] > DOUBT:
            reasons[name] = "its effort in postures that the logs do not visit is uncertain"
    return reasons


def _anywhere(chain: Chain, windows: Windows) -> tuple[np.ndarray, np.ndarray]:
    """The regressor (states, joints, inertias) all over the limits, and its accelerations."""
    rng, q = np.random.default_rng(0), workspace.random_configurations(chain, 300, 0)
    v, a = (rng.normal(size=q.shape) * x.std(axis=(0, 1)).max() for x in (windows.v, windows.a))
    return regressor_network(chain)(q=q, v=v, a=a)["regressor"], a

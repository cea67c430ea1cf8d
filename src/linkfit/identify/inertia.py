"""Link inertias that are possible whatever values an optimiser tries.

A body's pseudo-inertia is (L U)(L U)ᵀ, with L the Cholesky factor of a prior and U triangular with
a positive diagonal. The ten numbers in U are zero at the prior, and their size measures the change
from it in proportion: about one for a doubling, whatever the body's size.
"""

from dataclasses import dataclass

import numpy as np

from linkfit.robot import frames
from linkfit.robot.description import Chain

_ROWS, _COLUMNS = np.triu_indices(4)
_DIAGONAL = _ROWS == _COLUMNS
_PSEUDO_INERTIAS = np.array([frames.pseudo_inertia(unit) for unit in np.eye(10)])


@dataclass(frozen=True, eq=False)
class InertiaSpace:
    """`roots` (bodies, 4, 4) are upper triangular, so U changes a body about its centre."""

    roots: np.ndarray

    @classmethod
    def about(cls, inertias: np.ndarray) -> "InertiaSpace":
        """Around possible inertias (bodies, 10)."""
        matrices = np.tensordot(inertias, _PSEUDO_INERTIAS, 1)
        return cls(np.linalg.cholesky(matrices[:, ::-1, ::-1])[:, ::-1, ::-1])

    @property
    def size(self) -> int:
        return 10 * len(self.roots)

    def coordinates(self, inertias: np.ndarray) -> np.ndarray:
        """The inverse of `at`. It is NaN unless all the inertias are strictly possible."""
        try:
            factor = np.linalg.solve(self.roots, InertiaSpace.about(inertias.reshape(-1, 10)).roots)
        except np.linalg.LinAlgError:
            return np.full(self.size, np.nan)
        entries = factor[:, _ROWS, _COLUMNS]
        entries[:, _DIAGONAL] = 2 * np.log(entries[:, _DIAGONAL])
        return entries.ravel()

    def at(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The inertias (bodies, 10), and their derivatives (size, size) by `x` (size,)."""
        bodies, changes = len(self.roots), x.reshape(-1, 10)
        entries = np.where(_DIAGONAL, np.exp(changes.clip(-40, 20) / 2), changes)
        factor, moves = np.zeros((bodies, 4, 4)), np.zeros((bodies, 10, 4, 4))
        factor[:, _ROWS, _COLUMNS] = entries
        moves[:, np.arange(10), _ROWS, _COLUMNS] = np.where(_DIAGONAL, entries / 2, 1.0)
        root = self.roots @ factor
        half = self.roots[:, None] @ moves @ root.mT[:, None]
        by_change = frames.parameters_from_pseudo_inertia(half + half.mT)
        jacobian = np.einsum("bxp,bc->bpcx", by_change, np.eye(bodies)).reshape(
            self.size, self.size
        )
        return frames.parameters_from_pseudo_inertia(root @ root.mT), jacobian


@dataclass(frozen=True, eq=False)
class FittedBodies:
    """The bodies of `space`, which have these `names` and ride on the chain's bodies `varied`.

    All else is `known` (chain's bodies, 10), and is added to them but never changed.
    """

    space: InertiaSpace
    names: tuple[str, ...]
    varied: np.ndarray
    known: np.ndarray

    @classmethod
    def arm(cls, chain: Chain, prior: np.ndarray) -> "FittedBodies":
        """The bare links about `prior` (bodies, 10). A payload that they carry is known."""
        names = tuple(body.joint for body in chain.bodies)
        return cls(InertiaSpace.about(prior), names, np.arange(len(names)), payloads(chain))

    @classmethod
    def payload(cls, chain: Chain, prior: np.ndarray) -> "FittedBodies":
        """One more body at the tool, about `prior` (10,). All that is there already is known."""
        known = np.array([body.inertia for body in chain.bodies])
        return cls(InertiaSpace.about(prior[None]), ("payload",), np.r_[chain.depth - 1], known)

    @property
    def columns(self) -> np.ndarray:
        """Where the fitted parameters lie among the chain's, when those are flattened."""
        return (10 * self.varied[:, None] + np.arange(10)).ravel()

    def totals(self, fitted: np.ndarray) -> np.ndarray:
        """The chain's inertias (bodies, 10), given those of `space`."""
        totals = self.known.copy()
        totals[self.varied] += fitted
        return totals


def payloads(chain: Chain) -> np.ndarray:
    """(bodies, 10): what each body is known to carry."""
    return np.array([body.payload for body in chain.bodies])


def blob(mass: float, centre: np.ndarray, radius: float) -> np.ndarray:
    """The ten parameters of a round body whose mass lies about `radius` from `centre` each way."""
    point = np.r_[centre, 1.0]
    matrix = mass * (np.outer(point, point) + np.diag([radius**2] * 3 + [0.0]))
    return frames.parameters_from_pseudo_inertia(matrix)


def link_spans(chain: Chain) -> np.ndarray:
    """(bodies, 3): from each body's origin to the next joint, or to the tool."""
    spans = np.zeros((len(chain.bodies), 3))
    ends = [*(body.T_parent_body for body in chain.bodies[1 : chain.depth]), chain.T_last_tool]
    spans[: chain.depth] = [T[:3, 3] for T in ends]
    return spans


def priors(chain: Chain) -> np.ndarray:
    """Strictly possible bare links (bodies, 10) to start from: the chain's own wherever they are.

    A thin or impossible body is thickened, and a massless one becomes a light blob along its link.
    If no body has mass, the first gets a kilogram and each next one less.
    """
    spans, bare = link_spans(chain), np.array([b.inertia - b.payload for b in chain.bodies])
    size = max(np.linalg.norm(spans, axis=1).sum() / 15, 0.01)  # About a link's thickness.
    inertias = []
    for k, (body, span) in enumerate(zip(bare, spans, strict=True)):
        mass = body[0]
        if mass <= 0:
            guess = 0.02 * bare[:, 0].max() if bare[:, 0].any() else 0.7**k
            inertias.append(blob(guess, span / 2, max(size, float(np.linalg.norm(span)) / 3)))
            continue
        centre, matrix = body[1:4] / mass, frames.pseudo_inertia(body)
        moments, axes = np.linalg.eigh(matrix[:3, :3] - mass * np.outer(centre, centre))
        matrix[:3, :3] += axes * (mass * (size / 5) ** 2 - moments).clip(0) @ axes.T
        inertias.append(frames.parameters_from_pseudo_inertia(matrix))
    return np.array(inertias)

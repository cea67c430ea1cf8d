"""How far an honest arm's masses may lie from its file's, and whether a fit's lie further."""

from dataclasses import dataclass
from itertools import product

import numpy as np
from scipy import optimize

from linkfit.identify import engine, inertia
from linkfit.robot import frames
from linkfit.robot.description import Chain

# Standard deviations. Those of lengths are shares of the arm's length.
_MASS, _CENTRE, _TENSOR = 0.2, 0.025, 0.5
_PAYLOAD, _PAYLOAD_CENTRE = 0.15, 0.08  # The first is a share of the arm's mass.
#: The most that is believed: of a link's mass, and in standard deviations for all else.
_LIGHTEST, _HEAVIEST, _FURTHEST = 0.6, 1.6, 2.5


@dataclass(frozen=True, eq=False)
class MassPrior:
    """`usual` (inertias,) are the chain's own, flattened, or a guess if it has none.

    The columns of `links` (inertias, 10 a body) and `payload` (inertias, 10) are changes of one
    standard deviation, each body's mass first. Those of `points` are a kilogram at places around
    the tool.
    """

    usual: np.ndarray
    links: np.ndarray
    payload: np.ndarray
    points: np.ndarray

    @classmethod
    def of(cls, chain: Chain) -> "MassPrior":
        bare, length = inertia.priors(chain), _length(chain)
        links = np.zeros((bare.size, bare.size))
        for k, body in enumerate(bare):
            own = slice(10 * k, 10 * k + 10)
            links[own, own] = _changes(body, _MASS, _CENTRE * length)
        tool, reach = chain.T_last_tool[:3, 3], _PAYLOAD_CENTRE * length
        last = np.eye(bare.size)[:, 10 * chain.depth - 10 : 10 * chain.depth]
        carried = inertia.blob(_PAYLOAD * bare[:, 0].sum(), tool, reach)
        corners = tool + _FURTHEST * reach * np.array([*product((-1, 0, 1), repeat=3)])
        points = np.transpose([inertia.blob(1.0, corner, 0.0) for corner in corners])
        usual = (bare + inertia.payloads(chain)).ravel()
        return cls(usual, links, last @ _changes(carried, 1.0, reach), last @ points)

    def nearest_believable(self, rigid: np.ndarray, efforts: np.ndarray) -> np.ndarray:
        """The inertias, with any payload, whose efforts by `rigid` (rows, inertias) are nearest."""
        changes = np.c_[self.links, self.points]
        upper = np.r_[np.full(len(self.links), _FURTHEST), np.full(self.points.shape[1], np.inf)]
        lower = np.where(np.isfinite(upper), -upper, 0.0)
        masses = slice(0, len(self.links), 10)
        lower[masses], upper[masses] = (_LIGHTEST - 1) / _MASS, (_HEAVIEST - 1) / _MASS
        products = engine.gram([(efforts - rigid @ self.usual, rigid @ changes)])
        # A slight ridge, since most changes repeat others.
        products[:-1, :-1] += 1e-7 * np.diag(products).max() * np.eye(len(lower))
        target, table = engine.condensed(products)
        return self.usual + changes @ optimize.lsq_linear(table, target, (lower, upper), "bvls").x


def likely_payload(chain: Chain, inertias: np.ndarray) -> np.ndarray:
    """(10,): a possible body like what `inertias` (bodies, 10) add to the chain's last one."""
    added = inertias[chain.depth - 1] - chain.bodies[chain.depth - 1].inertia
    tool, reach = chain.T_last_tool[:3, 3], _PAYLOAD_CENTRE * _length(chain)
    # A load's moment shows more surely than its mass, which the links before it could share.
    mass = max(added[0], np.linalg.norm(added[1:4] - added[0] * tool) / (_FURTHEST * reach), 1e-6)
    return inertia.blob(mass, tool + (added[1:4] - added[0] * tool) / mass, reach / 2)


def _length(chain: Chain) -> float:
    return max(float(np.linalg.norm(inertia.link_spans(chain), axis=1).sum()), 0.1)


def _changes(body: np.ndarray, mass: float, shift: float) -> np.ndarray:
    """(10, 10): a share of the body's `mass`, a `shift` along each axis, and its tensor."""
    moves = [frames.pose(np.eye(3), shift * axis) for axis in np.eye(3)]
    shifted = [
        frames.transform_parameters(T, body) - frames.transform_parameters(frames.invert(T), body)
        for T in moves
    ]
    moment = np.trace(frames.inertia_from_parameters(body).tensor) / 3 + body[0] * shift**2
    return np.c_[mass * body, np.transpose(shifted) / 2, _TENSOR * moment * np.eye(10)[:, 4:]]

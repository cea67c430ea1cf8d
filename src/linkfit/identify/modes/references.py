"""What several references and a driving point add: repeated roots, and mass-normalised shapes."""

from collections.abc import Sequence

import numpy as np

Pair = tuple[str, str]  # A response's point, and the force's.
_SECOND_ROOT = 0.1  # Of the first singular value. Sensors' cross-talk and gains give a few percent.


def split_root(residues: np.ndarray, pairs: Sequence[Pair], doubt: float) -> list[np.ndarray]:
    """A pole's `residues` (outputs,) as a sum of parts of rank one, each of which is a mode.

    Noise gives the residues a length of up to `doubt`. Every point must have every reference.
    """
    points, references = (list(dict.fromkeys(names)) for names in zip(*pairs, strict=True))
    if min(len(points), len(references)) < 2 or len(set(pairs)) < len(points) * len(references):
        return [residues]
    places = np.transpose([(points.index(a), references.index(b)) for a, b in pairs])
    if len(points) < len(references):  # A roving hammer has its few references on the other side.
        points, references, places = references, points, places[::-1]
    matrix = np.zeros((len(points), len(references)), complex)
    matrix[*places] = residues
    _, sizes, axes = np.linalg.svd(matrix, full_matrices=False)
    rank = np.count_nonzero(sizes > max(_SECOND_ROOT * sizes[0], doubt))
    if rank < 2:
        return [residues]
    axes = np.linalg.svd(matrix.imag, full_matrices=False)[2]
    if set(references) <= set(points):  # Then these parts are also orthogonal through the mass.
        square = matrix.imag[[points.index(name) for name in references]]
        axes = np.linalg.svd(square + square.T)[2]
    parts = [np.outer(matrix @ axis, axis)[*places] for axis in axes[1:rank]]
    return [residues - sum(parts), *parts]


def mass_normalised(
    poles: np.ndarray, residues: np.ndarray, pairs: Sequence[Pair]
) -> tuple[tuple[str, ...], np.ndarray, bool] | None:
    """The points, their shapes (points, modes) for a modal mass of one, and whether the driving
    points move against their force. None if there is no driving point.

    Each receptance's modal constant is the product of the shape at its two ends.
    """
    driving = [k for k, (point, reference) in enumerate(pairs) if point and point == reference]
    if not driving:
        return None
    constants = 2j * poles.imag * residues
    opposed = bool(np.median(np.sign(constants[driving].real)) < 0)
    constants = -constants if opposed else constants
    points = tuple(dict.fromkeys(name for pair in pairs for name in pair))
    shapes = np.full((len(points), len(poles)), np.nan, complex)
    for shape, own in zip(shapes.T, constants.T, strict=True):
        first = driving[np.abs(own[driving]).argmax()]
        if own[first].real < 0:  # No true driving point gives that.
            continue
        known = {pairs[first][0]: np.sqrt(own[first])}
        # Through the best driving point, and then through the other references.
        for any_way in (False, True):
            for (a, b), constant in zip(pairs, own, strict=True):
                for near, far in ((a, b), (b, a)):
                    if near in known and far not in known and (near == pairs[first][0] or any_way):
                        known[far] = constant / known[near]
        shape[:] = [known.get(name, np.nan) for name in points]
    return points, shapes, opposed

import numpy as np
import pytest

from linkfit.collision import shapes
from linkfit.report.outlines import outline


@pytest.mark.parametrize(
    ("shape", "size"),
    [
        (shapes.box([1, 2, 3]), [1, 3]),
        (shapes.cylinder(0.5, 2), [1, 2]),
        (shapes.sphere(0.5), [1, 1]),
        (shapes.capsule(0.5, 2), [1, 3]),
        (shapes.points([[0, 0, 0]], 0.5), [1, 1]),
        (shapes.mesh([[-1, 0, 0], [1, 0, 0], [0, 1, 0]], [[0, 1, 2]]), [2, 0]),
    ],
)
def test_an_outline_spans_its_shape(shape, size):
    pose = np.eye(4)
    pose[:3, 3] = 1, 2, 3
    corners, half = outline(shape.moved(pose), [0, 2]), np.divide(size, 2)
    np.testing.assert_allclose([corners.min(0), corners.max(0)], [[1, 3] - half, [1, 3] + half])

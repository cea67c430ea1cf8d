"""Outliers, and rows that only look like them."""

from dataclasses import replace

import numpy as np
import pytest
from fixtures.measured import survey, unmodelled

import linkfit
from linkfit.identify.calibration.outliers import ErrorModel, outlier_scores

pytestmark = pytest.mark.filterwarnings("ignore::linkfit.LinkfitWarning")


def test_a_score_is_the_same_whether_the_row_was_fitted_or_not():
    rng = np.random.default_rng(0)
    A, b = rng.normal(size=(20, 3, 8)), rng.normal(size=(20, 3))
    A[0] *= 5

    def sizes(kept):
        normal = np.einsum("rij,rik->jk", A[kept], A[kept])
        x = np.linalg.solve(normal, np.einsum("rij,ri->j", A[kept], b[kept]))
        # With as many exact rows, the median is nothing, and the limit a constant.
        residuals = np.vstack([A @ x - b, np.zeros((21, 3))])
        leverages = np.vstack([A @ np.linalg.inv(normal) @ A.mT, np.zeros((21, 3, 3))])
        return outlier_scores(residuals, leverages, np.r_[kept, np.ones(21, bool)])

    assert sizes(np.arange(20) > 0)[0] == pytest.approx(sizes(np.arange(20) >= 0)[0])


@pytest.fixture(scope="module")
def lopsided():
    """An arm with backlash and sag, whose last three rows are far from the others."""
    measured = survey(linkfit.load("ur5e"), "positions", seed=604, rows=50, lopsided=True)
    return replace(measured, angles=measured.angles - unmodelled(measured, 3e-4, 604))


def test_a_row_where_the_model_is_unsure_is_kept(lopsided, monkeypatch):
    assert not lopsided.calibrate().blunders
    monkeypatch.setattr(ErrorModel, "explains", lambda self, kept: np.zeros(len(kept), bool))
    assert list(lopsided.calibrate().blunders) == ["row 50"]


def test_blunders_are_still_found_there(lopsided):
    seen = lopsided.seen.copy()
    seen[[10, 48], 2] += [0.005, 0.02]
    assert list(replace(lopsided, seen=seen).calibrate().blunders) == ["row 11", "row 49"]


def test_with_noise_alone_a_small_blunder_is_found():
    measured = survey(linkfit.load("ur5e"), "positions", seed=2, rows=40)
    measured.seen[7, 0] += 6e-4
    assert list(measured.calibrate().blunders) == ["row 8"]

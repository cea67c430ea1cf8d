"""Rails, markers and doubled rows are found, and signals that are truly flat pass."""

import numpy as np
import pytest
from scipy import signal

import linkfit
from linkfit import LinkfitError, LinkfitWarning
from linkfit.files.columns.markers import are_markers, at_rail, doubled_rows
from linkfit.files.table.writing import write_table

pytestmark = pytest.mark.filterwarnings("ignore::linkfit.LinkfitWarning")

RNG = np.random.default_rng(0)
T = np.arange(1600) / 200
U = 10 * signal.lfilter(*signal.butter(4, 0.15), RNG.normal(size=len(T)))
NOISE = RNG.normal(size=len(T))
DECAY = np.exp(-0.5 * T) * np.sin(9 * T)
BLOW = np.r_[np.zeros(50), 100 * np.sin(np.linspace(0, np.pi, 12)), np.zeros(len(T) - 62)]
QUICK = {"input": "u", "output": "x", "terms": ["spring", "viscous"], "hold": "linear", "order": 2}


def response(force):
    x = signal.lsim(([1], [2, 4, 2000]), force, T)[1]
    return x + 0.005 * x.std() * NOISE


def clipped(values, spreads):
    return np.clip(values, -spreads * values.std(), spreads * values.std())


@pytest.fixture
def written(tmp_path):
    def write(**columns):
        write_table(tmp_path / "rig.csv", columns)
        return tmp_path / "rig.csv"

    return write


@pytest.mark.parametrize(
    "values, limit", [(U, 5), (DECAY, 0.6), (np.round(2000 * DECAY), 1200), (BLOW + NOISE, 70)]
)
def test_a_rail_is_found(values, limit):
    np.testing.assert_array_equal(at_rail(np.clip(values, -limit, limit)), abs(values) >= limit)


@pytest.mark.parametrize(
    "values",
    [
        np.sign(U),
        np.repeat(NOISE[:80], 20),
        np.repeat(U, 3),
        np.where(T > 1, 5.0, 0.0),
        1 + BLOW,
        np.sin(2 * np.pi * 5 * T).round(6),
        np.round(NOISE),
        np.r_[np.linspace(0, 1, 50), np.ones(100), np.exp(-0.5 * T) * np.cos(9 * T) + DECAY / 18],
        *(np.round(counts * DECAY) for counts in (3, 10, 100, 1000)),
        *(np.round(counts * np.sin(9 * T)) for counts in (3, 10, 100, 1000)),
    ],
)
def test_true_flats_are_no_rails_and_no_copies(values):
    assert not at_rail(values).any()
    assert not len(doubled_rows(values, []))


def test_clipped_output_is_left_out_or_refused(written):
    path = written(time=T, u=U, x=clipped(response(U), 1.5))
    with pytest.warns(LinkfitWarning, match="'x' is clipped in lines"):
        fit = linkfit.fit_oscillator(path, **QUICK)
    assert fit.model.all_weights["viscous"] == pytest.approx(2, rel=0.01)
    with pytest.raises(LinkfitError, match="'x'.*clipped in lines"):
        linkfit.fit_modes(path, input="u", outputs="x")


def test_the_response_tells_a_clipped_input_from_a_saturated_drive(written):
    force = clipped(U, 1.5)
    fit = linkfit.fit_oscillator(written(time=T, u=force, x=response(force)), **QUICK)
    assert fit.model.all_weights["gain"] == pytest.approx(0.5, rel=0.01)
    with pytest.raises(LinkfitError, match="true input went beyond it"):
        linkfit.fit_oscillator(written(time=T, u=force, x=response(U)), **QUICK)


def test_a_flat_topped_blow_is_refused(written):
    path = written(time=T, u=np.minimum(BLOW + NOISE / 10, 70), x=response(BLOW))
    with pytest.raises(LinkfitError, match="blow is clipped in lines 55 to 60"):
        linkfit.fit_modes(path, input="u", outputs="x")


def test_clipped_efforts_are_left_out(written):
    arm = linkfit.load("ur5e")
    q = 0.5 * np.sin(np.outer(T, np.linspace(1, 2, 6))) - 0.5
    tau = arm.inverse_dynamics(q, 0 * q, 0 * q) + 0.01 * NOISE[:, None]
    rail = np.quantile(tau[:, 1], 0.3)
    tau[:, 1] = np.maximum(tau[:, 1], rail)
    columns = {f"{n}{k + 1}": v[:, k] for n, v in (("q", q), ("tau", tau)) for k in range(6)}
    missing = np.isnan(linkfit.read_log(arm, written(time=T, **columns)).effort)
    np.testing.assert_array_equal(missing, tau == rail)


@pytest.mark.parametrize("marker", [-9999, 32767, 99999, -999.25, 1e6])
def test_a_marker_is_refused(written, marker):
    path = written(time=T, u=np.where(T == 1, marker, U), x=response(U))
    with pytest.raises(LinkfitError, match="line 202.*mark for an overload"):
        linkfit.fit_oscillator(path, **QUICK)


def test_an_ideal_impulse_is_no_marker():
    assert not are_markers(np.where(T == 1, 1e6, 0.0)).any()


def test_doubled_rows_without_times_are_refused(written):
    rows = np.sort(np.r_[np.arange(len(T)), np.arange(99, len(T), 100)])
    with pytest.raises(LinkfitError, match="repeated in mid-motion in lines 102, 203"):
        linkfit.fit_oscillator(written(u=U[rows], x=response(U)[rows]), rate=200, **QUICK)

"""Modal tests as they are really taken: roving, with hum, with several references, in any form."""

from dataclasses import replace

import numpy as np
import pytest
from fixtures.structures import DAMPING, HERTZ, NATURAL, assert_recovers, exact, measured, shaken
from hypothesis import given, settings, strategies as st
from scipy.io import loadmat

import linkfit
from linkfit import FrequencyResponse, LinkfitError, LinkfitWarning, Signals, fit_modes
from linkfit.identify.modes.predict import predict_modes
from linkfit.identify.modes.stabilisation import mode_indicator, stabilisation
from linkfit.vibration.modes import KINDS

pytestmark = pytest.mark.filterwarnings("ignore::linkfit.LinkfitWarning")
FINE = np.arange(1, 3001) / 4


@settings(max_examples=10)
@given(st.integers(0, 10**6))
def test_the_three_kinds_of_one_test_give_the_same_modes(seed):
    responses = measured(exact(), 0.05, seed)
    found = [
        fit_modes(
            [replace(r, values=r.values * (2j * np.pi * HERTZ) ** (k - 2)) for r in responses], kind
        )
        for k, kind in enumerate(KINDS)
    ]
    for fit in found:
        assert fit.model.frequencies == pytest.approx(found[0].model.frequencies, 1e-6)
        assert fit.model.damping == pytest.approx(found[0].model.damping, 1e-4) and not fit.failure


def test_a_roving_tests_shifts_are_no_further_modes(tmp_path):
    shifts = 1 + np.array([[0.012, -0.01], [-0.012, 0.0], [0.0, 0.01]])
    shapes = np.array([[1, 0.5], [-0.7, 1], [0.4, -0.8]])
    clean = np.hstack(
        [exact(natural=NATURAL * s, shapes=[row]) for s, row in zip(shifts, shapes, strict=True)]
    )
    linkfit.save(fit_modes(measured(clean)).model, tmp_path / "m.linkfit")
    model = linkfit.load(tmp_path / "m.linkfit")
    assert_recovers(model)
    assert model.frequencies == pytest.approx(NATURAL, 1e-3) and model.parameters[0].error > 0.1
    assert np.linalg.norm(model.response(HERTZ) - clean) < 0.005 * np.linalg.norm(clean)


@pytest.mark.parametrize("mains", [49.97, 50.0, 60.02])
def test_hum_is_named_and_is_no_mode(mains):
    time, force, motion = shaken(1, hit=30, rows=2048)
    hum = 0.1 * motion.std() * (np.sin(2 * np.pi * mains * time) + np.cos(6 * np.pi * mains * time))
    fit = fit_modes(Signals(time, motion[:, 0] + hum, force))
    assert_recovers(fit.model)
    assert fit.not_modes.hum == pytest.approx([mains, 3 * mains], abs=0.1) and "hum" in fit.verdict


def test_a_mode_at_the_mains_frequency_is_no_hum():
    natural = np.array([50.0, 120.0])
    assert_recovers(fit_modes(measured(exact(natural=natural))).model, natural)


def test_a_reversed_phase_is_turned_round():
    responses = measured(exact())
    with pytest.warns(LinkfitWarning, match="phase of y1 rises"):
        fit = fit_modes([responses[0], replace(responses[1], values=responses[1].values.conj())])
    assert_recovers(fit.model)


def two_references(natural):
    shapes = np.array([[1.0, 0.0, 0.8], [0.0, 0.9, 0.7], [-0.6, 0.5, -1.0], [0.3, -1.0, 0.4]])
    ends = [(point, reference) for reference in (0, 1) for point in range(4)]
    constants = [shapes[a] * shapes[b] for a, b in ends]
    responses = measured(exact(natural=natural, damping=0.01, shapes=constants))
    pairs = zip(responses, ends, strict=True)
    return shapes, [replace(one, point=f"p{a}", reference=f"p{b}") for one, (a, b) in pairs]


def test_two_references_show_a_repeated_root_and_the_modal_mass(tmp_path):
    shapes, responses = two_references([45.0, 45.0, 130.0])
    fit = fit_modes(responses)
    linkfit.save(fit.model, tmp_path / "m.linkfit")
    model = linkfit.load(tmp_path / "m.linkfit")
    assert model.frequencies == pytest.approx([45, 45, 130], 1e-3)
    # Any rotation of a repeated root's shapes is as good.
    found = model.normalised_shapes
    assert found[:, :2] @ found[:, :2].T == pytest.approx(shapes[:, :2] @ shapes[:, :2].T, abs=0.02)
    assert found[:, 2] == pytest.approx(shapes[:, 2], abs=0.01)
    hertz, indicator = mode_indicator(fit.measured)
    assert hertz[indicator[:, 1].argmax()] == 45


def test_a_driving_point_of_another_kind_gives_no_modal_mass():
    with pytest.warns(linkfit.LinkfitWarning, match="a quarter turn"):
        fit = fit_modes(measured(exact(order=1)), "accelerance", driving_point="y0")
    assert fit.model.normalised_shapes is None


def test_a_driving_point_scales_the_shapes_to_the_mass():
    shapes = np.array([[0.5, 0.8], [-0.3, 0.4]])
    responses = measured(exact(shapes=shapes * shapes[0]))
    model = fit_modes(responses, driving_point="Y0").model
    assert model.points == ("y0", "y1") and model.normalised_shapes == pytest.approx(
        shapes, abs=0.005
    )
    assert fit_modes(responses).model.normalised_shapes is None
    with pytest.raises(LinkfitError, match="y0"):
        fit_modes(responses, driving_point="z")


def test_the_user_steers_which_modes_are_listed():
    responses = measured(exact())
    assert fit_modes(responses, near=[105]).model.frequencies == pytest.approx([110], 1e-3)
    assert fit_modes(responses, modes=1).model.count == 1
    assert fit_modes(responses, modes=2, near=41).model.frequencies == pytest.approx(NATURAL, 1e-3)
    close = measured(exact(natural=[100, 100.6], damping=0.02, shapes=[[1, 0.8]]), 0.001)
    assert fit_modes(close).model.count == 1
    assert fit_modes(close, modes=2).model.frequencies == pytest.approx([100, 100.6], 1e-3)
    for keywords in ({"near": 900}, {"modes": 0}, {"modes": 1, "near": [40, 110]}):
        with pytest.raises(LinkfitError) as caught:
            fit_modes(responses, **keywords)
        assert caught.value.option in keywords


def test_many_modes_are_found_section_by_section():
    rng, natural = np.random.default_rng(0), np.linspace(20, 720, 36) + 3.0
    shapes = rng.uniform(0.5, 1, (2, 36)) * rng.choice([-1, 1], (2, 36))
    clean = exact(FINE, natural=natural, damping=0.003, shapes=shapes)
    model = fit_modes(measured(clean, hertz=FINE)).model
    assert model.frequencies == pytest.approx(natural, 1e-3) and model.real
    assert np.linalg.norm(model.response(FINE) - clean) < 0.01 * np.linalg.norm(clean)


def test_responses_on_different_lines_are_fitted_together():
    other = np.geomspace(8, 190, 700)
    first, second = measured(exact())[0], measured(exact(other), hertz=other)[1]
    assert_recovers(fit_modes([first, second]).model)


def test_the_stabilisation_diagram_has_a_column_at_each_mode():
    stable = np.concatenate(
        [hertz[kept] for _, hertz, kept in stabilisation(measured(exact()), 20)]
    )
    assert all(np.count_nonzero(np.abs(stable / one - 1) < 0.005) > 10 for one in NATURAL)


def test_a_shifted_model_predicts_each_output_by_its_own_poles():
    time, force, motion = shaken(1, hit=30)
    model = fit_modes(measured(exact(), 0.001)).model
    shifts = np.outer([0.01, 0], model.poles)
    shifted = replace(model, poles=model.poles - shifts[0], shifts=np.array([shifts[0]] * 2))
    assert np.std(predict_modes(shifted, time, force) - motion) < 0.02 * motion.std()
    assert pytest.approx(shifted.damping, 0.01) == DAMPING


@pytest.mark.parametrize(
    ("files", "keywords", "hertz", "said"),
    [
        ("roving?.csv", {"roving": True}, [30, 80, 150], ""),
        ("hit_hum.csv", {"input": "force", "outputs": "a"}, [30, 80], "hum at 50"),
        ("two_refs.uff", {}, [50, 50, 120], ""),
        ("conjugate.csv", {}, [30, 80, 150], ""),
        ("cantilever_accel.csv", {"outputs": "a"}, [7.87, 50], ""),
        ("receptance*/receptance.csv", {}, [37.5, 112, 263], ""),
    ],
)
def test_files_that_once_failed(shared, files, keywords, hertz, said):
    fit = fit_modes(sorted((shared / "faults/vibration").glob(files)), **keywords)
    assert fit.failure is None and said in fit.verdict
    assert fit.model.frequencies == pytest.approx(hertz, 2e-3)


def test_the_ruler_has_its_seven_modes(shared):
    values = loadmat(shared / "data/ruler/ruler_grid_acc_3.mat")["yspec"]
    hertz = np.arange(len(values)) * 20000 / 32768
    model = fit_modes([FrequencyResponse(hertz, h, str(k)) for k, h in enumerate(values.T)]).model
    found = model.frequencies[(model.frequencies > 5) & (model.frequencies < 620)]
    doubtful = np.isclose(found[:, None], [9.2, 21, 28, 270], 0.04).any(axis=1)
    assert found[~doubtful] == pytest.approx([6.85, 39.4, 108.5, 212, 352.5, 517.6, 551.2], 0.005)
    band = (hertz >= 5) & (hertz <= 620)
    assert np.linalg.norm(model.response(hertz[band]) - values[band]) < 0.09 * np.linalg.norm(
        values[band]
    )


def test_a_mode_that_shows_on_one_line_is_found():
    natural = np.array([34.003, 110.0])
    clean = exact(natural=natural, damping=np.array([1e-4, 0.01]), shapes=[[0.01, 1]])
    model = fit_modes(measured(clean, 0.002)).model
    assert model.frequencies == pytest.approx(natural, 1e-3)


@pytest.mark.parametrize("first", [3.3, 5.0, 7.7])
def test_a_small_sharp_mode_on_the_first_lines_is_no_drift(first):
    hertz, natural = np.arange(1, 2001)[:, None] / 2, np.array([first, 47.0, 520.0])
    each = -(hertz**2) / (natural**2 - hertz**2 + 2j * natural * hertz * [0.02, 0.01, 0.004])
    noise = np.random.default_rng(0).normal(0, 0.005, (len(hertz), 2)) @ [1, 1j]
    response = FrequencyResponse(hertz[:, 0], each @ [0.05, 0.3, 1] + noise)
    assert fit_modes(response, "accelerance").model.frequencies == pytest.approx(natural, 0.005)


def test_a_frequency_with_no_mode_near_it_is_told():
    with pytest.warns(LinkfitWarning, match="No mode was found near 0.6"):
        fit_modes(measured(exact()), near=[40, 0.6])


def test_normalised_shapes_are_in_si_whatever_the_records_units(tmp_path):
    time, force, motion = shaken(1, hit=30)
    table, header = np.c_[time, force / 1000, motion / 9.80665], "time [s],f [kN],a [g],b [g]"
    np.savetxt(tmp_path / "hit.csv", table, delimiter=",", header=header, comments="")
    fit = fit_modes(tmp_path / "hit.csv", input="f", outputs=["a", "b"], driving_point="a")
    assert fit.model.normalised_shapes[:, 0] == pytest.approx([1, 0.5], 0.02)

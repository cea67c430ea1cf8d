import json
import re
from functools import partial

import numpy as np
import pytest
from hypothesis import given, strategies as st

import linkfit
from linkfit.cli import main
from linkfit.papers import contest, jack_arm, reproduce as papers
from linkfit.papers.findings import plain

SMALL = papers.Sizes(
    epochs=60, repeats=1, descent_trials=300, learn=False, search=False, durations=(8,), tune=False
)


@pytest.fixture(scope="module")
def found():
    return papers.reproduce(sizes=SMALL)


def ours(found, paper):
    return {key: item["ours"] for key, item in found.summary()[paper].items()}


@given(st.floats(1e-30, 1e30), st.sampled_from([-1, 1]))
def test_numbers_are_plain_decimals_of_six_digits(size, sign):
    text = plain(sign * size)
    assert re.fullmatch(r"-?\d+(\.\d+)?", text)
    assert float(text) == float(f"{sign * size:.6g}")
    assert len(text.replace(".", "").lstrip("-0")) >= 6


def test_counts_roots_and_failures_are_printed():
    assert plain([np.int64(889), -1.5 + 2j, np.inf]) == "889, -1.50000 ± 2.00000i, none"
    assert plain(np.array([[1, 1], [1, -1]])) == "(1, 1), (1, -1)"


def test_jacks_points_are_reached_with_the_elbow_up():
    robot, points = linkfit.load("jack"), jack_arm.training_points()
    q = jack_arm.elbow_up(points)
    assert len(points) == 889
    np.testing.assert_allclose(robot.forward_kinematics(q)[:, :3, 3], points, atol=1e-12)
    assert (q[:, 2] <= 0).all()
    assert np.abs(jack_arm.unseen_points()[:, None] - points).max(axis=2).min() > 0.04


def test_an_exact_quarter_mirrors_with_no_miss_and_no_seam():
    class Exact:
        robot = linkfit.load("jack")

        def estimate(self, points):
            self.q = jack_arm.elbow_up(points)
            return self

    points = np.random.default_rng(0).uniform(-0.55, 0.55, (200, 3))
    assert jack_arm.misses(Exact(), points).max() < 1e-9
    assert jack_arm.seam_jumps(Exact()).max() < 1e-5


def test_tracys_values(found):
    got, close = ours(found, "tracy"), partial(pytest.approx, rel=2e-6)
    assert got["linear_error"] == close(0.00546398)
    assert got["linear_best_weights"] == close([0.503079, 0.996177])
    assert got["digitisation"][2][4] == close([0.5958533922, 0.8406470121, 0.1755298861])
    assert got["corrected_error"] < 1e-24
    assert got["sigmoid_best_weights"] == pytest.approx([1, 1], abs=0.05)
    assert got["frequencies"] == close([1, 3**0.5])
    assert got["two_mass_corrected_error"] < 1e-11 < got["two_mass_error"]
    assert got["product_squares"] == 2 and got["product_error"] < 1e-12
    assert got["eigenvalues_start"][0] == close({"real": -6.619822, "imaginary": 16.946063})
    assert [got["table_3_miss"], got["table_3_effort"]] == close([0.2696865, 9094.8093])


def test_the_specialised_network_beats_the_dense_one_on_a_short_log(found):
    got = ours(found, "tracy")
    specialised, dense, classical = got["claim_unlike"]
    assert 0.2 < specialised < 3 and classical < dense / 3 and specialised < dense / 10
    # The inputs are 30 features. There are two hidden layers of 64, and a linear map.
    assert got["claim_weights"][1] == 31 * 64 + 65 * 64 + 65 * 6 + 30 * 6
    assert got["claim_data"] == [8, 8, 8]


def test_tuning_finds_what_does_best_on_held_out_rows():
    rng = np.random.default_rng(0)
    q, v, a = rng.normal(size=(3, 600, 6))
    data = contest.Samples(q, v, a, np.sin(q) * v + a)
    start = contest.DenseSettings(rate=1e-6, steps=500)
    settings = contest.tuned(data, start, {"rate": (1e-6, 1e-2), "decay": (100.0, 0.1)})
    assert (settings.rate, settings.decay) == (1e-2, 0.1)


def test_the_log_that_is_needed_is_one_from_which_on_all_do():
    errors = {4: 1.0, 8: 3.0, 16: 1.5, 32: 1.0}
    scores = [contest.Score("a", s, 1, 0.0, {"test": error}) for s, error in errors.items()]
    needed = [contest.seconds_needed(scores, "a", "test", bar) for bar in (0.5, 2, 3)]
    assert needed == [np.inf, 16, 4]


def test_both_descents_lower_their_cost(found):
    got = ours(found, "tracy")
    for name in ("flat", "lofted"):
        assert got[f"{name}_cost"][1] < got[f"{name}_cost"][0]
        assert 0 < got[f"{name}_steps"] < got[f"{name}_trials"] <= SMALL.descent_trials
    flat, _, lofted, _ = (row[5] for row in got["descents"])
    assert flat + 15 < lofted


def test_jacks_trends_show_even_in_a_short_run(found):
    got = ours(found, "jack")
    assert [row[:2] for row in got["errors"]] == [[w, k] for w in (10, 20, 40) for k in range(6)]
    assert got["miss_inside"] < got["miss_near_axis"] < got["worst_miss"]
    assert got["no_hidden_bias"] > got["with_biases"]
    assert got["growth_from_one_lost_neuron"] > 1
    assert got["solved_today"] == len(jack_arm.unseen_points())


def test_the_command_writes_the_report(found, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    seeds = []
    monkeypatch.setattr(papers, "reproduce", lambda seed, *_, **__: seeds.append(seed) or found)
    assert main(["reproduce", "--report", "absent/r.html"]) == 2 and not seeds
    assert main(["reproduce", "--json", "--seed", "7"]) == 0 and seeds == [7]
    summary = json.loads(capsys.readouterr().out)
    assert summary["jack"]["points"]["ours"] == 889
    page = (tmp_path / "linkfit-papers.html").read_text()
    assert "<td>0.0055</td><td>0.00546398</td>" in page
    assert page.count("<img") == sum(len(part.figures) for part in (*found.tracy, *found.jack))

"""The runner of the benchmarks, and the statistics behind its tables."""

import sys

import numpy as np
import pytest
import scipy.sparse as sp
from corpora import topical
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.svm import LinearSVC

from benchmarks import check, peers, report, store, tables
from benchmarks.__main__ import main
from benchmarks.fitting import are_right, graded, in_new_process, lead
from benchmarks.tables import compare


@pytest.mark.parametrize("page", report.PAGES, ids=lambda page: page.name)
def test_the_tables_in_the_docs_are_the_stored_ones(page, tmp_path, monkeypatch):
    monkeypatch.setenv("SK_TEXTGRAPH_DATA", str(tmp_path))
    text = page.read_text("utf-8")
    assert 0 < len(report.BLOCK.findall(text)) == text.count("<!-- end -->")
    assert report.with_tables(text) == text, "run python -m benchmarks docs"
    assert not list(tmp_path.iterdir()), "printing a stored table must not fetch a corpus"


@pytest.mark.parametrize("subject", tables.subjects())
def test_every_subject_prints_its_stored_results(subject, capsys):
    with store.stored_only() as asked:
        for printer in tables.find(subject)[1]:
            printer()
    assert asked
    assert "|---|" in capsys.readouterr().out


def test_an_unknown_table_is_refused_with_the_choices(capsys):
    with pytest.raises(SystemExit):
        main(["compare.speed"])
    assert "Choose from accuracy, cost" in capsys.readouterr().err


def test_a_stored_result_is_measured_again_only_when_it_is_pending(tmp_path, monkeypatch):
    monkeypatch.setattr(store, "RESULTS", tmp_path)
    monkeypatch.setattr(store, "describe_machine", str)
    results = store.Store("subject")
    results.update({"run": 1})
    assert results.get("run", abs, -2) == 1
    store.PENDING.update({"subject/run": True})
    assert results.get("run", abs, -2) == 2
    assert results.get("run", abs, -3) == 2


@settings(derandomize=True, max_examples=20, deadline=None)
@given(st.lists(st.booleans(), min_size=1, max_size=30))
def test_a_result_keeps_which_texts_were_right(right):
    assert are_right(graded(np.array(right))).tolist() == right


def outcomes(n_wins, n_losses):
    """Two models that agree on 1,000 texts, and differ on the others."""
    ours = np.repeat([True, False, True, False], [n_wins, n_losses, 900, 100])
    return graded(ours), graded(ours ^ (np.arange(len(ours)) < n_wins + n_losses))


# The difference's deviation is the root of the disagreements: 10 here.
@pytest.mark.parametrize(
    ("n_wins", "n_losses", "expected"), [(62, 38, 1), (58, 42, 0), (38, 62, -1), (0, 0, 0)]
)
def test_a_lead_needs_two_standard_deviations(n_wins, n_losses, expected):
    assert lead(*outcomes(n_wins, n_losses)) == expected


def run_of(default, default_s=1.0, slowness=1.0):
    runs = {title: (outcomes(20, 0)[0], 1.0) for title in (compare.LINEAR, compare.PEER)}
    runs[compare.DEFAULT] = default, default_s
    return {
        title: {"r8": result | {"fit_s": slowness * seconds, "predict_s": slowness}}
        for title, (result, seconds) in runs.items()
    }


def test_the_check_flags_losses_and_not_a_slower_machine():
    good, bad = outcomes(20, 0)
    assert not list(check.losses(run_of(good, slowness=3.0), run_of(good)))
    assert not list(check.losses(run_of(good), run_of(bad, default_s=2.0)))
    on_corpus, on_mean = check.losses(run_of(bad), run_of(good))
    assert "on r8: 88.24%, down from 90.20%" in on_corpus
    assert "down by 1.96 points" in on_mean
    (slower,) = check.losses(run_of(good, default_s=1.5), run_of(good))
    assert "fitting takes 1.500 of the SVM's time" in slower


def test_nb_svm_scales_by_log_count_ratios():
    X, y = np.array([[1, 1, 0], [1, 0, 0], [0, 1, 1]]), np.array([1, 1, 0])
    ratios = np.log(np.array([3, 2, 1]) / 6 / (np.array([1, 2, 2]) / 5))
    expected = LinearSVC(C=0.1, random_state=0).fit(X * ratios, y)
    model = peers.NBSVM().fit(sp.csr_matrix(X), y)
    assert_allclose(model.coef_[:, 0], expected.coef_[0] * ratios, atol=1e-6)
    assert_array_equal(model.predict(sp.csr_matrix(X)), expected.predict(X * ratios))


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")
def test_a_fit_in_a_new_process_is_graded():
    texts, labels = topical(300)
    result = in_new_process(peers.word_svm(), (texts, labels, texts[:4], [*labels[:3], "other"]))
    assert are_right(result).tolist() == [True, True, True, False]
    assert {"new_s", "fit_s", "predict_s", "one_text_s", "peak_gb", "saved_mb"} < set(result)

"""The report's figures and findings, against values derived by hand and slow oracles."""

from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx  # noqa: PT013
from scipy.stats import binomtest
from scripted import Scripted, drift_summary, findings_of
from sklearn.metrics import f1_score

from sk_textgraph._report.examples import excerpt


def test_a_small_case_by_hand():
    data = Scripted.answering("aaabbbab", list("abc")).data(list("aaaabbdd"))
    values = {name: (each["value"], each["majority"]) for name, each in data["scores"].items()}
    # The F1s of a, b and d are 6/8, 4/6 and 0. Always answering a gives 8/12, 0 and 0.
    assert values == {
        "accuracy": (5 / 8, 4 / 8),
        "balanced_accuracy": approx(((3 / 4 + 1) / 3, 1 / 3)),
        "macro_f1": approx(((6 / 8 + 4 / 6) / 3, 8 / 12 / 3)),
    }
    wilson = binomtest(5, 8).proportion_ci(method="wilson")
    assert (data["scores"]["accuracy"]["low"], data["scores"]["accuracy"]["high"]) == approx(wilson)
    fields = "label", "in_training", "n_texts", "precision", "recall"
    assert [tuple(map(each.get, fields)) for each in data["classes"]] == [
        ("a", True, 4, 0.75, 0.75),
        ("b", True, 2, 0.5, 1),
        ("c", True, 0, None, None),
        ("d", False, 2, None, 0),
    ]
    assert data["confusion_matrix"] == {
        "labels": ["a", "b", "d"],
        "counts": [[3, 1, 0], [0, 2, 0], [1, 1, 0]],
    }
    assert [each["row"] for each in data["doubtful_labels"]] == [3]  # it cannot judge d
    findings = findings_of(data)
    assert set(findings) == {
        "no_better_than_majority",
        "unseen_classes",
        "small_classes",
        "overconfident",
    }
    assert "“d”. That accounts for 2 missed" in findings["unseen_classes"]
    assert "3 classes cannot be judged: “a”, “b” and “c”" in findings["small_classes"]


@settings(max_examples=25)
@given(st.lists(st.tuples(*[st.sets(st.sampled_from("abcd"))] * 2), min_size=1, max_size=12))
def test_tags_are_counted_as_a_loop_counts_them(pairs):
    pairs = [(tags, given - {"d"}) for tags, given in pairs]  # training lacked d
    probabilities = [[0.4 if tag in given else 0.2 for tag in "abc"] for _, given in pairs]
    model = Scripted(list("abc"), probabilities, thresholds_=np.full(3, 0.3))
    report = model.report([tags for tags, _ in pairs])
    data = report.to_dict()

    hits = Counter(tag for tags, given in pairs for tag in tags & given)
    both = Counter(tag for pair in pairs for side in pair for tag in side)
    f1s = {tag: 2 * hits[tag] / both[tag] for tag in both}
    assert {name: score["value"] for name, score in data["scores"].items()} == approx(
        {
            "micro_f1": 2 * hits.total() / max(both.total(), 1),
            "macro_f1": sum(f1s.values()) / max(len(f1s), 1),
            "accuracy": np.mean([tags == given for tags, given in pairs]),
        }
    )
    assert all(0 <= s["low"] <= s["value"] <= s["high"] <= 1 for s in data["scores"].values())
    assert {c["label"]: c["f1"] for c in data["classes"] if c["f1"] is not None} == approx(f1s)
    swaps = Counter((a, b) for tags, given in pairs for a in tags - given for b in given - tags)
    assert {(c["label"], c["predicted"]): c["n_texts"] for c in data["confusions"]} == swaps
    assert report.to_html().count("<section>") >= 3


def test_the_intervals_agree_with_a_plain_bootstrap():
    rng = np.random.default_rng(0)
    y = rng.choice(3, 600, p=[0.7, 0.2, 0.1])
    ours = np.where(rng.random(600) < 0.75, y, rng.integers(3, size=600))
    theirs = np.where(rng.random(600) < 0.85, ours, rng.integers(3, size=600))
    rival = Scripted.answering(theirs, [0, 1, 2])
    data = Scripted.answering(ours, [0, 1, 2]).data(y, against=rival)

    def macro_f1(answers, rows):
        counts = np.bincount(3 * y[rows] + answers[rows], minlength=9).reshape(3, 3)
        return np.mean(2 * counts.diagonal() / (counts.sum(0) + counts.sum(1)))

    draws = rng.integers(600, size=(2000, 600))
    f1s = np.array([(macro_f1(ours, rows), macro_f1(theirs, rows)) for rows in draws])
    leads = ((ours == y)[draws].astype(int) - (theirs == y)[draws]).mean(axis=1)
    paired = data["comparison"]["scores"]
    for score, values in [
        (data["scores"]["macro_f1"], f1s[:, 0]),
        (paired["macro_f1"], f1s[:, 0] - f1s[:, 1]),
        (paired["accuracy"], leads),
    ]:
        expected = np.quantile(values, [0.025, 0.975])
        assert [score["low"], score["high"]] == approx(expected, abs=0.006)
    assert paired["macro_f1"]["against"] == approx(f1_score(y, theirs, average="macro"))
    assert data["comparison"]["rows"] == np.flatnonzero(ours != theirs).tolist()


def test_a_perfect_score_on_few_texts_is_still_uncertain():
    data = Scripted.answering("ab" * 10, list("ab")).data(list("ab" * 10))
    assert [each["low"] for each in data["scores"].values()] == approx([20 / 23.8415] * 3, abs=1e-4)
    assert data["findings"] == []


@pytest.mark.parametrize(
    ("n_wins", "n_losses", "verdict"),
    [(4, 0, "cannot tell"), (12, 2, "This model is the better"), (2, 12, "other model is the")],
)
def test_a_model_is_called_better_only_beyond_chance(n_wins, n_losses, verdict):
    ours = Scripted.answering(("a" * n_wins + "b" * n_losses).ljust(100, "a"), list("ab"))
    theirs = Scripted.answering(("z" * n_wins).ljust(100, "a"), list("az"))
    data = ours.data(["a"] * 100, against=theirs)
    comparison = data["comparison"]
    assert verdict in findings_of(data)["comparison"]
    assert comparison["n_only_model_right"] == n_wins
    assert comparison["n_only_against_right"] == n_losses
    first = comparison["examples"][0]
    assert [first[key] for key in ("row", "label", "predicted", "against")] == [0, "a", "a", "z"]
    assert [each["label"] for each in data["classes"]] == ["a", "b"]


def test_calibration_and_the_share_answered_by_hand():
    # Ten answers of a at 95% with one wrong, and thirty of b at 65% with half wrong.
    model = Scripted(list("ab"), [[0.95, 0.05]] * 10 + [[0.35, 0.65]] * 30)
    data = model.data(list("a" * 9 + "b" + "ab" * 15))
    confidence = data["confidence"]
    assert [tuple(each.values()) for each in confidence["calibration"]] == [
        approx((30, 0.65, 0.5)),
        approx((10, 0.95, 0.9)),
    ]
    assert confidence["calibration_error"] == approx((30 * 0.15 + 10 * 0.05) / 40)
    assert confidence["answered"] == [
        {"cut_off": 0.95, "share": 0.25, "precision": 0.9},
        {"cut_off": 0.65, "share": 1, "precision": 0.6},
    ]
    worst = [(each["label"], each["precision"]) for each in confidence["worst_classes"]]
    assert worst == [("a", 0.9), ("b", 0.5)]  # their F1s are 18/34 and 30/46
    assert [each["row"] for each in data["doubtful_labels"]] == [9]


def test_what_is_confident_marks_is_judged_on_the_rows_that_it_saw():
    def is_confident(X, precision):
        is_even = np.array(X, int) % 2 == 0
        return np.column_stack([is_even | True, is_even, is_even & False])

    model = Scripted.answering("a" * 4000, list("ab"), is_confident=is_confident)
    report = model.report(list("ab" * 2000))
    marks = report.to_dict()["is_confident"]
    assert marks["n_texts"] == 3000
    everything, even, nothing = marks["levels"]
    assert (everything["share"], even["precision"]) == (1, 1)
    assert everything["precision"] == even["share"] == approx(0.5, abs=0.03)
    assert (nothing["asked"], nothing["share"], nothing["precision"]) == (0.99, 0, None)
    assert "99% 0.0% – –" in " ".join(str(report).split())


def test_a_missed_tag_is_doubted_only_if_the_model_usually_finds_it():
    probabilities = [[0.9, 0.01]] * 8 + [[0.01, 0.01]] * 2 + [[0.99, 0.01]]
    model = Scripted(["common", "rare"], probabilities, thresholds_=np.full(2, 0.5))
    data = model.data([{"common"}] * 9 + [{"rare"}, set()])
    doubts = [(each["row"], each["explained"]) for each in data["doubtful_labels"]]
    assert doubts == [(10, "common"), (8, "common")]


def test_drift_is_told_in_words():
    model = Scripted.answering("ab", list("ab"), compare_with_training=lambda X: drift_summary())
    report = model.report(against=Scripted.answering("aa", list("ab")))
    findings = findings_of(report.to_dict())
    assert "About 50 of the 200 texts checked (25.0%)" in findings["repeats"]
    assert "they are longer; the model is less sure of them; the share" in findings["drift"]
    assert "“new” and “vaccine”" in findings["drift"]
    assert findings["comparison"] == "The two models differ on 1 of 2 texts (50.0%)."
    printed = " ".join(str(report).split())
    for row in "typical text 12 31 yes", "in training 5.0% 6.0% no", "new new 12.5%":
        assert row in printed
    assert "No drift" not in printed

    labelled = model.report(list("ab"))
    assert "flatter" in findings_of(labelled.to_dict())["repeats"]
    assert "typical text" not in str(labelled)


@pytest.mark.parametrize("n_repeats", [None, 0, 4, 5])
def test_a_few_repeats_are_no_finding(n_repeats):
    drift = drift_summary() | {"n_texts": 1000, "n_repeats": n_repeats}
    data = Scripted.answering("a", ["a"], compare_with_training=lambda X: drift).data()
    assert ("repeats" in findings_of(data)) == (n_repeats == 5)


def test_a_long_text_is_cut_around_its_strongest_words():
    text = "filler " * 200 + "oil and bread" + " filler" * 200
    weights = np.full(len(text), 0.0)
    weights[:6], weights[1400:1403], weights[1408:1413] = 0.2, 4, -2
    shown = excerpt(text, weights, is_table=False)
    marked = [(shown["text"][at["start"] : at["end"]], at["weight"]) for at in shown["highlights"]]
    assert marked == [("oil", 1), ("bread", -0.5)]
    assert set(shown["text"][1:-1].split()) == {"filler", "oil", "and", "bread"}
    assert shown["text"][0] == shown["text"][-1] == "…"
    assert len(shown["text"]) < 450


def test_a_wide_row_is_cut_to_its_strongest_cells():
    text = "\n".join([f"body: {'x' * 900}", *(f"c{i}: {i}" for i in range(20))])
    weights = np.zeros(len(text))
    weights[-2:] = 3
    shown = excerpt(text, weights, is_table=True)
    body, *_, last = lines = shown["text"].split("\n")
    assert (len(lines), body, last) == (8, f"body: {'x' * 394}…", "c19: 19")
    assert [shown["text"][at["start"] : at["end"]] for at in shown["highlights"]] == ["19"]


def test_precision_and_recall_at_k_count_the_labels_among_the_best_few():
    falling = np.linspace(0.9, 0.3, 7)
    model = Scripted(
        list("abcdefg"), [falling, falling[::-1], falling], thresholds_=np.full(7, 0.5)
    )
    found = model.data([["a", "d", "new"], ["e"], []])["at_k"]
    assert [each["k"] for each in found] == [1, 3, 5]
    assert [each["precision"] for each in found] == pytest.approx([1 / 3, 2 / 9, 3 / 15])
    assert [each["recall"] for each in found] == pytest.approx([1 / 6, 2 / 3, 5 / 6])
    assert Scripted.answering("ab", list("ab")).data(list("ab"))["at_k"] is None

"""``evaluate`` on real classifiers, with every form of model, texts and labels."""

import json
from functools import cache
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse as sp
from corpora import TOPICS, X, topical, y
from estimators import CLASSIFIERS, quick
from scripted import findings_of
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from sk_textgraph import DiscriminativeGraphBuilder, GraphOfWordsVectorizer, evaluate

linear = CLASSIFIERS["linear"]
TEXTS, LABELS = topical(45, seed=1)
LABELS[0] = "sport"  # it is about energy
ACCURACY = 44 / 45


@cache
def fitted_linear():
    return linear().fit(X, y)


def marked_words(example, sign):
    spans = [each for each in example["highlights"] if sign * each["weight"] > 0.5]
    return {example["text"][each["start"] : each["end"]] for each in spans}


def test_a_wrong_label_is_found_and_explained():
    data = evaluate(fitted_linear(), TEXTS, LABELS).to_dict()
    (confusion,) = data["confusions"]
    assert (confusion["label"], confusion["predicted"]) == ("sport", "energy")
    assert confusion["share"] == 1 / 16
    (example,) = data["doubtful_labels"]
    assert confusion["examples"] == [example]
    assert (example["row"], example["text"]) == (0, TEXTS[0])
    assert set() < marked_words(example, 1) <= set(TOPICS["energy"])
    assert {each["label"]: set(each["words"][:6]) for each in data["top_words"]} == {
        label: set(words) for label, words in TOPICS.items()
    }


@pytest.mark.parametrize("name", ["dgow", "label_gcn", "bilstm"])
def test_each_family_of_classifiers(name):
    model = quick(CLASSIFIERS[name])().fit(X, y)
    data = evaluate(model, TEXTS, LABELS).to_dict()
    assert data["scores"]["accuracy"]["value"] == model.score(TEXTS, LABELS)
    assert (data["top_words"] is not None) == hasattr(model, "top_words")
    assert (data["is_confident"] is not None) == (name == "dgow")
    assert data["drift"] == json.loads(json.dumps(model.compare_with_training(TEXTS)))


@pytest.mark.parametrize(
    "convert",
    [iter, tuple, np.array, pl.Series, lambda values: pd.Series(values, range(45, 0, -1))],
    ids=["iterator", "tuple", "array", "polars", "pandas"],
)
def test_the_container_makes_no_difference(convert):
    model = fitted_linear()
    given = evaluate(model, convert(TEXTS), convert(LABELS.tolist()), against=model)
    assert given.to_dict() == evaluate(model, TEXTS, LABELS, against=model).to_dict()


@pytest.mark.parametrize("kind", [int, float, bool])
def test_classes_keep_their_type(kind):
    model = linear().fit(X, (y == "energy").astype(kind))
    data = evaluate(model, TEXTS, (LABELS == "energy").astype(kind)).to_dict()
    assert data["scores"]["accuracy"]["value"] == ACCURACY
    assert [type(each["label"]) for each in data["classes"]] == [kind, kind]
    assert marked_words(data["doubtful_labels"][0], 1)


def test_a_search_in_a_pipeline_in_a_search():
    body = FunctionTransformer(lambda texts: [text.split("|")[-1] for text in texts])
    inner = GridSearchCV(make_pipeline(DiscriminativeGraphBuilder(), linear()), {}, cv=2)
    search = GridSearchCV(make_pipeline(body, "passthrough", inner), {}, cv=2).fit(X, y)
    data = evaluate(search, (f"goal goal goal|{text}" for text in TEXTS), LABELS).to_dict()
    assert (data["model"], data["scores"]["accuracy"]["value"]) == (
        "LinearDGoWClassifier",
        ACCURACY,
    )
    assert data["doubtful_labels"][0]["text"] == TEXTS[0]


def test_a_classifier_of_vectors_is_shown_with_its_texts():
    model = make_pipeline(GraphOfWordsVectorizer(), LogisticRegression(C=100)).fit(X, y)
    report = evaluate(model, pd.DataFrame({"text": TEXTS}), LABELS)
    (example,) = report.to_dict()["doubtful_labels"]
    assert (example["text"], example["highlights"]) == (TEXTS[0], [])
    assert "Repeats and drift were not checked" in str(report)
    with pytest.raises(TypeError, match="needs y"):
        evaluate(model, TEXTS)


def test_columns_that_the_model_does_not_read_are_not_quoted():
    model = linear().fit(pd.DataFrame({"text": X}), y)
    other = linear().fit(pd.DataFrame({"text": X}), np.roll(y, 1))
    rows = pd.DataFrame({"email": "private", "text": TEXTS})
    report = evaluate(model, rows, LABELS, against=other)
    assert report.to_dict()["comparison"]["examples"]
    assert "private" not in report.to_json()


def as_matrix(labels):
    return np.equal.outer(labels, list(TOPICS)).astype(int)


TAG_FORMS = {
    "sets": lambda labels: [{label} for label in labels.tolist()],
    "matrix": as_matrix,
    "rows": lambda labels: as_matrix(labels).tolist(),
    "sparse": lambda labels: sp.csr_matrix(as_matrix(labels)),
    "pandas": lambda labels: pd.DataFrame(as_matrix(labels), columns=list(TOPICS)),
    "polars": lambda labels: pl.DataFrame(as_matrix(labels), list(TOPICS), orient="row"),
}


@pytest.mark.parametrize("form", TAG_FORMS)
def test_tags_in_each_form(form):
    model = linear().fit(X, TAG_FORMS[form](y))
    tags = TAG_FORMS[form](LABELS)
    data = evaluate(model, TEXTS, tags, against=model).to_dict()
    assert data["scores"]["accuracy"]["value"] == model.score(TEXTS, tags) == ACCURACY
    assert [each["n_texts"] for each in data["classes"]] == [14, 15, 16]
    assert data["comparison"]["rows"] == []
    assert data["doubtful_labels"][0]["predicted"] == model.classes_[:1].tolist()


def test_tags_are_matched_by_name():
    model = linear().fit(X, TAG_FORMS["sets"](y))
    expected = evaluate(model, TEXTS, TAG_FORMS["sets"](LABELS)).to_dict()
    frame = TAG_FORMS["pandas"](LABELS)
    for tags in frame.iloc[:, ::-1], ([label] for label in LABELS.tolist()):
        assert evaluate(model, TEXTS, tags).to_dict() == expected
    with pytest.raises(ValueError, match="does not have the model's tags"):
        evaluate(model, TEXTS, frame.rename(columns={"food": "drink"}))
    with pytest.raises(ValueError, match="one label a text, but the model was fitted to tags"):
        evaluate(model, TEXTS, LABELS)


def test_one_tag_alone_and_one_against_the_rest():
    model = linear().fit(X, [{label} & {"energy"} for label in y.tolist()])
    data = evaluate(model, TEXTS, [{label} & {"energy"} for label in LABELS.tolist()]).to_dict()
    assert data["scores"]["micro_f1"]["value"] == pytest.approx(28 / 29)
    model = OneVsRestClassifier(linear()).fit(X, as_matrix(y))
    assert evaluate(model, TEXTS, as_matrix(LABELS)).to_dict()["has_tags"]


def table(n, seed, frame):
    """The label is the topic, unless the price is high."""
    texts, topics = topical(n, seed)
    rng = np.random.default_rng(seed)
    prices = rng.choice([5, 900], n, p=[0.75, 0.25])
    columns = {"text": texts, "price": prices, "shop": rng.choice(["x", "z"], n), "note": topics}
    return frame(columns), np.where(prices > 100, "dear", topics)


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame], ids=["pandas", "polars"])
def test_what_each_column_adds(frame):
    model = linear(column_kinds={"note": "ignore"}).fit(*table(300, 0, frame))
    rows, labels = table(300, 1, frame)
    labels[0] = "food"
    other = linear(column_kinds={"note": "ignore", "price": "ignore"}).fit(rows, labels)
    report = evaluate(model, rows, labels, against=other)
    data = report.to_dict()
    columns = {each["name"]: each for each in data["table"]["columns"]}
    assert {name: each["kind"] for name, each in columns.items()} == model.column_kinds_
    # Two topics in three change for the cheap rows. A price changes in 2 × 3/4 × 1/4 of all.
    adds = [columns[name]["adds"] for name in ("text", "price", "shop")]
    assert adds == pytest.approx([2 / 3 * 3 / 4, 3 / 8, 0], abs=0.06)
    assert columns["note"]["adds"] is None
    assert "leaking_column" not in findings_of(data)
    assert "\nshop: " in data["comparison"]["examples"][0]["text"]
    assert "note: " not in report.to_json()


def test_rows_that_cannot_be_explained_alone_are_still_quoted():
    model = linear(column_kinds={"note": "ignore"}).fit(*table(90, 0, pd.DataFrame))
    rows, labels = table(90, 1, pd.DataFrame)
    rows = rows.astype({"price": object})
    rows.loc[:2, ["text", "price"]] = "crude oil barrel gas", "ask us"
    labels[:3] = "new"
    (confusion,) = evaluate(model, rows, labels).to_dict()["confusions"]
    assert all("price: ask us" in each["text"] for each in confusion["examples"])


@pytest.mark.filterwarnings("ignore:.*alone")
def test_a_column_that_gives_the_label_away_comes_first():
    texts, labels = topical(300)
    rows = pd.DataFrame({0: texts[1:] + texts[:1], 7: labels}, index=[5] * 300)
    data = evaluate(linear().fit(rows, labels), rows, labels).to_dict()
    assert data["findings"][0]["text"].startswith("The column “7” alone gave the label away")
    assert [each["is_leaking"] for each in data["table"]["columns"]] == [False, True]
    assert "repeats" in findings_of(data)


def test_without_labels_the_report_is_of_drift():
    model = linear().fit(*topical(300))
    texts, _ = topical(300, seed=2)
    assert "No drift was found" in str(evaluate(model, texts))
    changed = evaluate(model, [f"{text} covid lockdown" for text in texts]).to_dict()
    assert "“covid”" in findings_of(changed)["drift"]
    assert changed["scores"] is None


def test_a_file_of_an_earlier_release_lacks_only_what_it_never_kept():
    saved = joblib.load(Path(__file__).parents[1] / "saved" / "format_2" / "linear.joblib")
    model, texts = saved["model"], saved["texts"]
    data = evaluate(model, texts, model.predict(texts)).to_dict()
    assert data["scores"]["accuracy"]["value"] == 1
    assert data["drift"] is data["is_confident"] is None
    with pytest.raises(ValueError, match=r"[Rr]efit"):
        evaluate(model, texts)


@pytest.mark.parametrize(
    ("changes", "error", "message"),
    [
        ({"model": linear()}, NotFittedError, "not fitted"),
        ({"model": GridSearchCV(linear(), {})}, ValueError, "no best_estimator_"),
        ({"model": "model.joblib"}, TypeError, "needs a fitted classifier"),
        ({"against": LABELS}, TypeError, "against must be a fitted classifier"),
        ({"X": "oil rose"}, TypeError, r"Pass \[text\]"),
        ({"X": [], "y": []}, ValueError, "no texts"),
        ({"X": [], "y": None}, ValueError, "no texts"),
        ({"y": LABELS[1:]}, ValueError, "differ in length"),
        ({"y": [None, *LABELS[1:]]}, ValueError, "row 0 is missing"),
        ({"y": range(45)}, ValueError, "such as 0, but the model's are such as 'energy'"),
        ({"y": as_matrix(LABELS)}, ValueError, "holds tags, but"),
    ],
)
def test_slips_are_named(changes, error, message):
    with pytest.raises(error, match=message):
        evaluate(**{"model": fitted_linear(), "X": TEXTS, "y": LABELS, **changes})

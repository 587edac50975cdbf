"""The best few labels, from predict and from the service, with few labels and with many."""

import json
from functools import cache

import joblib
import numpy as np
import pandas as pd
import pytest
from corpora import topical
from fastapi.testclient import TestClient

from sk_textgraph import LinearDGoWClassifier
from sk_textgraph._cli import service

TEXTS = ["w7 and w8 g0", "crude oil w100 g10", ""]


@cache
def fit(n_classes, has_tags):
    texts = [f"w{n} g{n // 10} {end}" for n in range(n_classes) for end in ("oil", "now", "goal")]
    labels = np.arange(n_classes).repeat(3)
    y = [{n, 1000 + n // 10} for n in labels.tolist()] if has_tags else labels
    return LinearDGoWClassifier(random_state=0, cv=2).fit(texts, y)


def expected_of(model):
    """Each text's answer, and its labels' probabilities, from the whole table."""
    answers = model.predict(TEXTS)
    answers = [sorted(each) for each in answers] if isinstance(answers, list) else answers.tolist()
    tables = [
        dict(zip(model.classes_.tolist(), row, strict=True)) for row in model.predict_proba(TEXTS)
    ]
    return zip(answers, tables, strict=True)


@pytest.mark.parametrize("has_tags", [False, True])
@pytest.mark.parametrize("n_classes", [12, 210])
def test_predict_adds_the_largest_probabilities(run, save_csv, n_classes, has_tags):
    model = fit(n_classes, has_tags)
    joblib.dump(model, "m")
    save_csv("in.csv", id=range(3), text=TEXTS)
    rows = map(json.loads, run("predict m in.csv --top 3 --json").stdout.splitlines())
    for row, (answer, table) in zip(rows, expected_of(model), strict=True):
        assert row["predicted"] == answer
        largest = pytest.approx(sorted(table.values(), reverse=True)[:3], abs=1e-4)
        assert row["top_probabilities"] == largest
        assert [table[label] for label in row["top_labels"]] == largest


def test_the_best_labels_in_other_formats_and_more_than_there_are(run, saved, save_csv):
    save_csv("in.csv", text=topical(1)[0])
    run("predict m in.csv --top 5 -o out.csv")
    run("predict m in.csv --top 5 -o out.parquet")
    (labels,) = pd.read_parquet("out.parquet")["top_labels"]
    assert (labels[0], sorted(labels)) == ("energy", ["energy", "food", "sport"])
    assert pd.read_csv("out.csv")["top_labels"].tolist() == ["; ".join(labels)]


@pytest.mark.parametrize("has_tags", [False, True])
@pytest.mark.parametrize(
    ("n_classes", "default", "query", "k"),
    [(12, None, "?top=1", 1), (12, 2, "", 2), (210, None, "", 10), (210, 2, "?top=40", 40)],
)
def test_the_service_lists_the_best_and_those_given(
    tmp_path, has_tags, n_classes, default, query, k
):
    model = fit(n_classes, has_tags)
    joblib.dump(model, tmp_path / "m")
    client = TestClient(service.make_app(str(tmp_path / "m"), None, 10**6, 10, default))
    answers = client.post(f"/predict{query}", json={"texts": TEXTS}).json()
    for found, (answer, table) in zip(answers, expected_of(model), strict=True):
        assert found["tags" if has_tags else "label"] == answer
        listed = {int(label): share for label, share in found["probabilities"].items()}
        assert listed == pytest.approx({label: table[label] for label in listed}, abs=1e-6)
        largest = sorted(table.values(), reverse=True)[:k]
        assert list(listed.values())[:k] == pytest.approx(largest, abs=1e-6)
        assert set(listed) == {*list(listed)[:k], *np.atleast_1d(answer)}
    assert client.post("/predict", json={"texts": []}).json() == []
    assert client.post("/predict?top=0", json={"texts": TEXTS}).status_code == 422

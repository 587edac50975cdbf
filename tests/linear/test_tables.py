"""Data frames as X."""

import io
import pickle
from functools import cache

import numpy as np
import pandas as pd
import polars as pl
import pytest
from corpora import FILLER, VECTORS
from estimators import CLASSIFIERS
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.model_selection import cross_val_score

from sk_textgraph import DGoWClassifier, LabelGCNClassifier

LINEAR = CLASSIFIERS["linear"]


def tickets(n, seed):
    """A ticket is urgent if its title says "broken" or it is dear. Every body says "broken"."""
    rng = np.random.default_rng(seed)
    is_broken = rng.random(n) < 0.3
    price = rng.integers(1, 9, n) * 50

    def words(*own):
        return " ".join(rng.permutation([*own, *rng.choice(FILLER, 4)]))

    frame = pd.DataFrame(
        {
            "id": np.arange(n) + 1000 * seed,
            "title": [words("broken" if flag else "fine") for flag in is_broken],
            "body": [words("broken") if i % 9 else None for i in range(n)],
            "product": rng.choice(["Smart Phone", "Laptop", "Café set"], n),
            "price": price,
            "weight": np.where(rng.random(n) < 0.2, np.nan, rng.random(n).round(3)),
            "paid": rng.random(n) < 0.5,
            "opened": pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 300, n), "D"),
            "notes": None,
            "code": [f"T-{seed}{i:04x}" for i in range(n)],
        }
    )
    return frame, np.where(is_broken | (price > 300), "urgent", "normal")


X, y = tickets(300, 0)
X_NEW, Y_NEW = tickets(60, 1)


@cache
def fit(name):
    return CLASSIFIERS[name]().fit(X, y)


@pytest.fixture(params=["linear", "dgow"])
def model(request):
    return fit(request.param)


def test_it_learns_from_texts_and_numbers_and_shows_what_it_read(model):
    assert pickle.loads(pickle.dumps(model)).score(X_NEW, Y_NEW) > 0.95
    kinds = [
        "identifier",
        "text",
        "text",
        "category",
        "number",
        "number",
        "boolean",
        "date",
        "empty",
        "identifier",
    ]
    assert model.column_kinds_ == dict(zip(X, kinds, strict=True))
    assert model.feature_names_in_.tolist() == list(X)
    assert model.n_features_in_ == 10
    assert model.predict(X_NEW[:0]).shape == (0,)
    assert_allclose(model.predict_proba(X_NEW[3:4]), model.predict_proba(X_NEW)[3:4], atol=1e-5)


def as_csv(frame):
    return io.StringIO(frame.to_csv(index=False))


RETYPED = {
    "polars": lambda frame: pl.read_csv(as_csv(frame), try_parse_dates=True),
    "csv": lambda frame: pd.read_csv(as_csv(frame)),
    "strings": lambda frame: pd.read_csv(as_csv(frame), dtype=str, keep_default_na=False),
    "nullable": lambda frame: frame.convert_dtypes(),
    "objects": lambda frame: frame.astype(object).set_index(frame.index[::-1]),
    "floats": lambda frame: frame.astype(
        {"price": float, "weight": "float32", "product": "category"}
    ),
    "typed": lambda frame: frame.assign(
        product=" " + frame["product"].str.upper().str.normalize("NFD").str.replace(" ", "  "),
        opened=frame["opened"].dt.date,
    ),
}


@pytest.mark.parametrize("retype", RETYPED.values(), ids=RETYPED)
def test_a_columns_type_makes_no_difference(retype):
    expected = fit("linear").predict_proba(X_NEW)
    assert_allclose(fit("linear").predict_proba(retype(X_NEW)), expected)
    assert_allclose(LINEAR().fit(retype(X), y).predict_proba(X_NEW), expected)


def test_columns_are_matched_by_name(model):
    other = X_NEW.iloc[:, ::-1].drop(columns="id").assign(extra=1, paid=X_NEW["paid"] * 1.0)
    assert_array_equal(model.predict_proba(other), model.predict_proba(X_NEW))
    with pytest.raises(ValueError, match=r"\['price'\], which are missing"):
        model.predict(X_NEW.drop(columns="price"))
    with pytest.raises(TypeError, match="data frame with the columns"):
        model.predict(["broken"])


@pytest.mark.parametrize(
    ("name", "cell"), [("price", "cheap"), ("opened", "03/04/2024"), ("paid", 7), ("title", b"a")]
)
def test_a_cell_that_cannot_be_read_names_its_column(name, cell):
    with pytest.raises((ValueError, TypeError), match=f"Column '{name}'"):
        fit("linear").predict(X_NEW.assign(**{name: cell}))


def test_a_time_keeps_its_zone_or_its_lack_of_one():
    zoned = X.assign(opened=X["opened"].dt.tz_localize("Asia/Tokyo"))
    model = LINEAR().fit(zoned, y)
    in_utc = zoned.assign(opened=zoned["opened"].dt.tz_convert("UTC"))
    assert_array_equal(model.predict_proba(in_utc), model.predict_proba(zoned))
    for fitted, frame in (model, X), (fit("linear"), zoned):
        with pytest.raises(ValueError, match=r"Column 'opened'.*zone"):
            fitted.predict(frame)


def test_rows_that_come_with_both_labels_stay_in_doubt():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.choice(["a", "b"], (1000, 2)), columns=["left", "right"])
    labels = (frame["left"] == "a") ^ (rng.random(1000) < 0.35)
    confidence = LINEAR().fit(frame, labels).predict_proba(frame).max(axis=1).mean()
    assert confidence == pytest.approx(0.65, abs=0.04)


def test_what_fit_never_saw_does_no_harm(model):
    strange = X_NEW.assign(product="Kettle", notes="new", weight=np.inf, opened=None, body=3)
    assert model.score(strange, Y_NEW) > 0.9
    at_the_top = model.predict_proba(X_NEW.assign(price=400))
    assert_array_equal(model.predict_proba(X_NEW.assign(price=1e9)), at_the_top)


def test_serial_numbers_in_sorted_rows_teach_nothing():
    order = np.argsort(y)
    without = X.iloc[order].drop(columns="id")
    models = [LINEAR().fit(x, y[order]) for x in (without, without.assign(id=range(300)))]
    assert_array_equal(*(each.predict_proba(X_NEW) for each in models))


def test_an_explanation_speaks_of_columns(model):
    row = X_NEW[:1].assign(title="Broken\nagain", body="the end", price=360, weight=None)
    (why,) = model.explain(row)
    assert why.totals.sum() + why.bias == pytest.approx(model.decision_function(row)[0], abs=1e-3)
    cells = {word: why.text[a:b] for word, (a, b) in zip(why.words, why.spans, strict=True)}
    assert cells["title: broken"] == "Broken"
    assert cells["body: end"] == "end"
    assert cells["price 350 to 400"] == "360"
    assert cells["weight missing"] == ""
    edges = [(why.words[a], why.words[b]) for a, b in why.edges]
    assert edges == [("title: broken", "title: again"), ("body: the", "body: end")]
    assert model.top_words(1)["urgent"][0][0] == "title: broken"


def test_no_edge_leaves_a_text_cell():
    names = LINEAR(window=4).fit(X, y).get_feature_names_out()
    ends = [name.split(" → ") for name in names if " → " in name]
    assert {(a.split(":")[0], b.split(":")[0]) for a, b in ends} == {("title",) * 2, ("body",) * 2}


@pytest.mark.parametrize(("good", "bad"), [("splendid", "dire"), ("好", "差")])
def test_a_word_learns_from_its_other_column(good, bad):
    frame = pd.DataFrame({"title": [good, bad, "so"], "body": [good, bad, "so"], "tail": "so"})
    model = LINEAR(text_columns=list(frame)).fit(frame, ["good", "bad", "neither"])
    new = pd.DataFrame({"title": "", "body": "", "tail": [good, bad]})
    assert model.predict(new).tolist() == ["good", "bad"]


def test_text_columns_can_be_named():
    kinds = LINEAR(text_columns=pd.Series(["product"])).fit(X, y).column_kinds_
    assert (kinds["product"], kinds["title"]) == ("text", "category")
    with pytest.raises(ValueError, match=r"text_columns names the columns \['subject'\]"):
        LINEAR(text_columns=["subject"]).fit(X, y)
    with pytest.raises(ValueError, match="list of column names"):
        LINEAR(text_columns="title").fit(X, y)
    with pytest.warns(UserWarning, match="not a data frame"):
        LINEAR(text_columns=["title"]).fit(X["title"], y)


@pytest.mark.parametrize("name", ["linear", "dgow"])
def test_column_kinds_overrides_any_column(name):
    kinds = {"id": "number", "price": "category", "product": "text", "paid": "boolean"}
    kinds |= {"opened": "date", "body": "ignore", "weight": "ignore"}

    def untidy(frame):
        paid = frame["paid"].map({True: "Yes", False: "no"})
        opened = frame["opened"].dt.strftime("%Y%m%d").astype(int)
        return frame.assign(paid=paid, opened=opened, weight=[[1]] * len(frame))

    model = CLASSIFIERS[name]().set_params(column_kinds=kinds).fit(untidy(X), y)
    assert model.column_kinds_.items() >= kinds.items()
    (why,) = model.explain(untidy(X_NEW)[:1].assign(price=50, paid="yes", opened=20240303))
    assert {"price: 50", "paid: true", "opened on a Sunday"} <= set(why.words)
    assert model.score(untidy(X_NEW).drop(columns=["body", "weight"]), Y_NEW) > 0.9


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"column_kinds": {"cost": "number"}}, r"column_kinds names the columns \['cost'\]"),
        ({"column_kinds": {"price": "numeric"}}, "column_kinds.*'number'"),
        ({"column_kinds": ["price"]}, "column_kinds"),
        ({"column_kinds": {"title": "number"}}, "'title' must hold numbers"),
        ({"column_kinds": {"title": "ignore"}, "text_columns": ["title"]}, "disagree"),
    ],
)
def test_column_kinds_that_cannot_be_followed(params, message):
    with pytest.raises(ValueError, match=message):
        LINEAR(**params).fit(X, y)


def test_a_table_with_no_text_and_numbered_columns():
    frame = X[["price", "paid"]].set_axis([0, 1], axis=1)
    model = CLASSIFIERS["dgow"]().fit(frame, X["price"] > 200)
    assert model.score(frame, X["price"] > 200) == 1
    assert not hasattr(model, "feature_names_in_")


def test_tables_combine_with_tags_and_search():
    tags = np.column_stack([X["price"] > 300, X["title"].str.contains("broken"), X["paid"]])
    assert cross_val_score(LINEAR(), X, tags, cv=2, scoring="f1_macro").min() > 0.9


def test_a_refit_on_texts_forgets_the_table():
    model = LINEAR().fit(X, y).fit(X[["title"]], y)
    assert not hasattr(model, "column_kinds_")
    expected = LINEAR().fit(X["title"].tolist(), y).predict_proba(X_NEW["title"])
    assert_array_equal(model.predict_proba(X_NEW[["title"]]), expected)


@pytest.mark.parametrize(
    ("model", "frame", "message"),
    [
        (DGoWClassifier.from_paper(), X, "node_features='evidence'"),
        (DGoWClassifier(word_vectors=VECTORS), X, "word_vectors"),
        (LabelGCNClassifier(), X, "LinearDGoWClassifier can also"),
        (LINEAR(), X[["id", "notes"]], "empty or an identifier"),
        (LINEAR(), X[:0], "no texts"),
    ],
)
def test_refusals(model, frame, message):
    with pytest.raises(ValueError, match=message):
        model.fit(frame, y)

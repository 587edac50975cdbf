"""One untidy column decides the label, beside a column of unrelated text."""

import cProfile
import datetime as dt
import pickle
import pstats

import numpy as np
import pandas as pd
import polars as pl
import pytest
from corpora import FILLER
from numpy.testing import assert_array_equal
from sklearn.model_selection import cross_val_score

from sk_textgraph import DGoWClassifier, LinearDGoWClassifier

N, N_TRAIN = 2000, 1500
RNG = np.random.default_rng(0)
TEXTS = [" ".join(words) for words in RNG.choice(FILLER, (N, 6))]
DRAWS = RNG.random(N)
HIGH = DRAWS > 0.5
AMOUNTS = (DRAWS * 3000).round(2)
SIGNED = AMOUNTS - 1500
DATES = pd.Series(pd.Timestamp("2022-01-01") + pd.to_timedelta((DRAWS * 1e6).round(), "min"))
TIMES = [dt.time(*divmod(int(draw * 1440), 60)) for draw in DRAWS]
SHOPS = RNG.integers(300, size=N)
BY_SHOP = (RNG.random(300) < 0.5)[SHOPS]
CODES = RNG.choice(9000, 300, replace=False)[SHOPS] + 1000
SERIALS = RNG.integers(10**17, 10**18, N)
IS_STRAY = RNG.random(N) < 0.15


def german(form):
    return [form.format(each).translate({44: ".", 46: ","}) for each in AMOUNTS]


def table(cells, name="x"):
    return pd.DataFrame({"text": TEXTS, name: cells})


def linear(**params):
    return LinearDGoWClassifier(random_state=0, **params)


DECIDING = {
    "12,50": (german("{:.2f}"), HIGH, "number"),
    "1.200,50": (german("{:,.2f}"), HIGH, "number"),
    "1.200,50 €": (german("{:,.2f} €"), HIGH, "number"),
    "2.500, settled": (["12,50", *german("{:,.0f}")[1:]], HIGH, "number"),
    "($12.50)": ([f"(${-v:.2f})" if v < 0 else f"${v:.2f}" for v in SIGNED], HIGH, "number"),
    "+$12.50": ([f"{'+' if v > 0 else '-'}${abs(v):.2f}" for v in SIGNED], HIGH, "number"),
    "$-12.50": ([f"${v:.2f}" for v in SIGNED], HIGH, "number"),
    "USD 1200.50": ([f"USD {v:.2f}" for v in AMOUNTS], HIGH, "number"),
    "12.5 kg": ([f"{v / 100:.1f} kg" for v in AMOUNTS], HIGH, "number"),
    "90 min": ([f"{v // 10:.0f} min" for v in AMOUNTS], HIGH, "number"),
    "-": (np.where(IS_STRAY, "-", AMOUNTS.astype(str)), HIGH | IS_STRAY, "number"),
    "unknown": (np.where(IS_STRAY, "unknown", AMOUNTS.astype(str)), HIGH & ~IS_STRAY, "number"),
    **{
        form: (DATES.dt.strftime(form), HIGH, "date")
        for form in ["%d/%m/%Y", "%Y/%m/%d", "%d-%b-%y", "%B %d, %Y", "%d.%m.%Y %H:%M", "%F %T UTC"]
    },
    "14:05:00": (list(map(str, TIMES)), HIGH, "time"),
    "datetime.time": (TIMES, HIGH, "time"),
    "shop codes": (CODES, BY_SHOP, "number"),
    "postcodes": ([f"{code * 7:05}" for code in CODES], BY_SHOP, "category"),
    "categorical": (pd.Categorical(CODES), BY_SHOP, "category"),
    "addresses": (
        [
            f"https://{'shop' if h else 'news'}.example.org/status/{n}"
            for h, n in zip(HIGH, SERIALS, strict=True)
        ],
        HIGH,
        "category",
    ),
    "prefixes": ([f"{'EU' if h else 'US'}{i:06}" for i, h in enumerate(HIGH)], HIGH, "category"),
    "ranks": (DRAWS.argsort().argsort() + 1, HIGH, "number"),
}


@pytest.mark.parametrize(("cells", "y", "kind"), DECIDING.values(), ids=DECIDING)
def test_the_column_that_decides_is_learnt(cells, y, kind):
    X = table(cells)
    model = pickle.loads(pickle.dumps(linear().fit(X[:N_TRAIN], y[:N_TRAIN])))
    assert model.column_kinds_["x"] == kind
    assert model.score(X[N_TRAIN:], y[N_TRAIN:]) >= 0.97


def test_a_convention_gives_the_model_that_clean_values_give():
    clean = table(AMOUNTS).assign(day=DATES)
    written = table(german("{:,.2f} €")).assign(day=DATES.dt.strftime("%m/%d/%y %I:%M %p"))
    assert_array_equal(*(linear().fit(X, HIGH).predict_proba(X) for X in (clean, written)))


@pytest.mark.parametrize("dtype", [pl.Categorical, pl.Enum(list(map(str, set(CODES))))])
def test_a_categorical_of_polars_is_believed(dtype):
    X = pl.DataFrame({"text": TEXTS, "x": pl.Series(CODES.astype(str), dtype=dtype)})
    assert linear().fit(X, BY_SHOP).column_kinds_["x"] == "category"


def test_short_queries_that_repeat_are_texts():
    queries = [
        f"{'cheap' if h else 'broken'} w{a} w{b}"
        for h, a, b in zip(HIGH, SHOPS, CODES, strict=True)
    ]
    X, rows = table(queries), np.repeat(np.arange(500), 3)
    model = linear().fit(X.iloc[rows], HIGH[rows])
    assert model.column_kinds_["x"] == "text"
    assert model.score(X[500:], HIGH[500:]) >= 0.97


def test_later_dates_settle_an_order_that_the_fit_left_open():
    dates = pd.Series(pd.date_range("2024-01-01", periods=360))
    clean = pd.DataFrame({"text": "a note", "date": dates})
    model = LinearDGoWClassifier().fit(clean, dates.dt.month > 6)
    for form in "%d.%m.%Y", "%m/%d/%Y":
        local = clean.assign(date=dates.dt.strftime(form))
        np.testing.assert_array_equal(model.predict_proba(local), model.predict_proba(clean))
    with pytest.raises(ValueError, match="which is the day"):
        model.predict(local[3:4])


@pytest.mark.parametrize("order", [1, -1])
def test_three_decimals_are_not_taken_for_thousands_in_silence(order):
    weights = np.random.default_rng(0).uniform(1, 9, 300).round(3)
    both = [weights, [f"{weight:.3f}".replace(".", ",") for weight in weights]]
    fitted, later = (pd.DataFrame({"text": "a box", "weight": each}) for each in both[::order])
    model = LinearDGoWClassifier().fit(fitted, weights > 5)
    assert model.score(fitted, weights > 5) > 0.95
    with pytest.raises(ValueError, match=r"'weight'.*decimal mark"):
        model.predict(later)


def test_a_stray_cell_is_an_unseen_category():
    X, y = table(["?", *AMOUNTS[1:]])[:60], HIGH[:60]
    assert cross_val_score(linear(), X, y, cv=3, error_score="raise").min() > 0.7
    model = linear().fit(X[1:], y[1:])
    assert_array_equal(model.predict_proba(X[:1]), model.predict_proba(X[:1].assign(x="tbd")))
    for fitted in model, linear().fit(X, y):
        with pytest.raises(ValueError, match="'x' must hold numbers, but row 0 is 'cheap'"):
            fitted.predict(X.assign(x="cheap"))


def test_a_number_that_rises_with_sorted_rows_is_an_identifier():
    X, y = table(np.cumsum(SHOPS % 19 + 1)), np.sort(HIGH)
    assert linear().fit(X, y).column_kinds_["x"] == "identifier"


COMMENTS = np.char.add(np.where(HIGH, "splendid ", "dire "), TEXTS)
FIRST_BATCHES = {
    "one amount": (AMOUNTS, HIGH, 1, None),
    "one date that settles nothing": (DATES.dt.strftime("%d/%m/%Y"), HIGH, 1, "03/04/2022"),
    "one code": (CODES % 40, CODES % 2 == 0, 1, None),
    "no amounts": (AMOUNTS, HIGH, 100, np.nan),
    "no texts": (COMMENTS, HIGH, 100, ""),
    "only zeros": (AMOUNTS, HIGH, 100, 0.0),
    "only placeholders": (AMOUNTS, HIGH, 100, "unknown"),
    "no comment": (COMMENTS, HIGH, 100, "(no comment)"),
    "small amounts": (np.where(np.arange(N) < 700, AMOUNTS / 99, AMOUNTS), None, 700, None),
}


@pytest.mark.parametrize(("cells", "y", "n", "first"), FIRST_BATCHES.values(), ids=FIRST_BATCHES)
def test_the_first_batch_disables_no_column(cells, y, n, first):
    X, y = table(cells), cells > 1500 if y is None else y
    model = linear().partial_fit(X[:n] if first is None else X[:n].assign(x=first), y[:n])
    for start in range(n, N_TRAIN, 200):
        model = pickle.loads(pickle.dumps(model))
        model.partial_fit(X[start : start + 200], y[start : start + 200])
    assert model.score(X[1700:], y[1700:]) >= 0.95


def test_the_network_follows_a_column_that_changes_its_kind():
    X = table(COMMENTS)
    model = DGoWClassifier(random_state=0).partial_fit(X[:99].assign(x="(no comment)"), HIGH[:99])
    model.partial_fit(X[99:500], HIGH[99:500])
    assert model.column_kinds_["x"] == "text"
    assert model.score(X[500:], HIGH[500:]) >= 0.95


@pytest.mark.parametrize(
    ("cells", "kind"), [(AMOUNTS, "number"), pytest.param(COMMENTS, "text", marks=pytest.mark.slow)]
)
def test_single_rows_are_pooled_until_they_show_a_columns_kind(cells, kind):
    X = table(cells)
    model = linear().partial_fit(X[:1].assign(x="(no comment)"), HIGH[:1])
    for row in range(1, 120):
        model.partial_fit(X[row : row + 1], HIGH[row : row + 1])
    assert model.column_kinds_["x"] == kind
    assert model.score(X[120:], HIGH[120:]) >= 0.8


@pytest.mark.slow
def test_ten_times_the_columns_take_at_most_ten_times_the_calls():
    def calls(n_columns):
        X = pd.DataFrame(np.random.default_rng(0).normal(size=(100, n_columns)))
        with cProfile.Profile() as profile:
            linear(n_jobs=1).fit(X, X[0] > 0).predict(X)
        return pstats.Stats(profile).total_calls

    calls(100)  # the first fit also imports
    assert calls(1000) < 10 * calls(100)

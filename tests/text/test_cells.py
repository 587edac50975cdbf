"""A column gives the same words in any common convention, and is judged by all its cells."""

import datetime as dt

import numpy as np
import pandas as pd
import pytest

from sk_textgraph._saved.format import from_plain, to_plain
from sk_textgraph._text.tables.columns import Column
from sk_textgraph._text.tables.table import Table
from sk_textgraph._text.tokenizer import tokenize


def frame_of(cells, name="x"):
    return pd.DataFrame({name: cells, "other": "a"})


def learn(cells, name="x", kind=None):
    """Return the table as a saved model gives it back."""
    table = Table.learn(frame_of(cells, name), "auto", kind and {name: kind})
    return from_plain(Table, to_plain(table))


def words(table, cells):
    """Return each cell's words, which are all that a model sees of it."""
    tokens = table.tokenize(table.as_texts(frame_of(cells)), tokenize, 2)
    return [tokens.spell(row)[:-1] for row in range(len(cells))]


def assert_read_alike(written, clean):
    """Fit on most of the cells, and read them all, some on their own too."""
    table, expected = learn(written[:-30]), words(learn(clean[:-30]), clean)
    assert words(table, written) == expected
    assert [words(table, [cell])[0] for cell in written[-10:]] == expected[-10:]
    assert words(table, clean) == expected


def grouped(value, group, mark):
    return f"{value:,.2f}".translate({ord(","): group, ord("."): mark})


MARKS = [("", "."), (",", "."), ("'", "."), (" ", "."), ("", ","), (".", ","), ("\u202f", ",")]
AMOUNTS = [
    ("{}", "-{}"),
    ("+{}", "−{}"),
    ("{}", "{}-"),
    ("${}", "(${})"),
    ("$ {}", "$ ({})"),
    ("+${}", "-${}"),
    ("${}", "$-{}"),
    ("{} €", "-{} €"),
    ("R$ {}", "-R$ {}"),
    ("USD {}", "USD -{}"),
    ("SEK {}", "-SEK {}"),
    ("{} EUR", "({}) EUR"),
    ("{} kr.", "-{} kr."),
    ("{} %", "-{} %"),
    ("{}kg", "-{}kg"),
    ("{} km/h", "-{} km/h"),
    ("{} µg/m3", "-{} µg/m3"),
    ("{} °C", "-{} °C"),
    ("{} sq. ft.", "-{} sq. ft."),
]


@pytest.mark.parametrize("marks", MARKS, ids=str)
def test_amounts_in_any_convention(marks):
    for seed, signs in enumerate(AMOUNTS):
        rng = np.random.default_rng([seed, MARKS.index(marks)])
        clean = (rng.choice([-1, 1], 200) * 10 ** rng.uniform(-1, 7, 200)).round(2).tolist()
        written = [signs[value < 0].format(grouped(abs(value), *marks)) for value in clean]
        assert_read_alike(written, clean)


@pytest.mark.parametrize(
    "write",
    [
        lambda n: f"{n:,}",
        lambda n: f"{n:,}".replace(",", "."),  # 1.200.000 settles 2.500
        lambda n: f"{n // 10**5},{n // 1000 % 100:02},{n % 1000:03}" if n >= 10**5 else f"{n:,}",
        lambda n: f"{n:,},-".replace(",", ".", f"{n:,}".count(",")),
        lambda n: f"{n:.6E}".replace(".", ","),
        lambda n: f"${n / 1e6}M" if n >= 1e6 else f"${n / 1000}k" if n >= 1000 else f"${n}",
        lambda n: f"{n / 1000} kg" if n >= 1e6 else f"{n} g",
        lambda n: f"{n / 60} hours" if n % 30 == 0 else f"{n} min",
    ],
)
def test_whole_numbers_in_any_convention(write):
    clean = (10 ** np.random.default_rng(0).uniform(1, 6.9, 300)).astype(int).tolist()
    assert_read_alike(list(map(write, clean)), clean)


DAYS = ["%d/%m/%Y", "%m/%d/%Y", "%d.%m.%y", "%m-%d-%y", "%y/%m/%d", "%Y/%m/%d", "%Y-%m-%d"]
DAYS += ["%d-%b-%y", "%B %d, %Y", "%a, %d %b %Y", "%A %dth of %B %Y", "%d%b%Y", "%Y. %m. %d."]
DAYS += ["%Y年%m月%d日"]
TIMES = ["", " %H:%M", " %H:%M:%S.%f", ", %I:%M %p", " at %I:%M:%S%p", " %H:%M UTC", "T%H:%M%z"]


@pytest.mark.parametrize("day", DAYS)
def test_dates_in_any_convention(day):
    for seed, time in enumerate(TIMES):
        rng = np.random.default_rng([seed, DAYS.index(day)])
        zone = dt.timezone(dt.timedelta(hours=-5.5)) if "%z" in time else None
        start = dt.datetime(1998, 1, 1, tzinfo=dt.UTC if "UTC" in time else zone)
        minutes = rng.integers(1500, size=150) * 1440 + rng.integers(1440, size=150) * bool(time)
        clean = [start + dt.timedelta(minutes=each) for each in minutes.tolist()]
        assert_read_alike([date.strftime(day + time) for date in clean], clean)


@pytest.mark.parametrize("form", ["%H:%M:%S", "%H:%M", "%I:%M %p", "%Hh%M", "%H:%M:%S.%f"])
def test_times_of_day_in_any_convention(form):
    minutes = np.random.default_rng(0).integers(1440, size=200).tolist()
    clean = [dt.time(*divmod(each, 60)) for each in minutes]
    assert_read_alike([time.strftime(form) for time in clean], clean)


@pytest.mark.parametrize(
    "cell",
    ["3. März 2024", "3 mars 2024", "3 de marzo de 2024", "Sun Mar 3 00:00:00 2024", "3/3/24"],
)
def test_other_ways_to_write_a_date(cell):
    assert words(learn([cell]), [cell]) == [["x in month 3", "x on a Sunday"]]


def test_the_first_of_each_month_is_not_taken_for_a_year():
    clean = pd.date_range("2010-01-01", periods=150, freq="MS")
    assert_read_alike(clean.strftime("%d-%b-%y").tolist(), clean.tolist())


def test_the_words_of_a_date_and_of_a_time():
    days = [dt.datetime(2024, 1, day, tzinfo=dt.UTC) for day in (1, 8, 15, 22)]
    assert words(learn(days), ["2024-01-10T01:30+02:00"]) == [
        ["x 2024-01-08 to 2024-01-15", "x in month 1", "x on a Tuesday", "x at hour 23"]
    ]
    times = learn(["06:00", "09:30", "15:00", "21:00"])
    assert words(times, ["2:05 pm"]) == [["x 09:30 to 15:00", "x at hour 14"]]


@pytest.mark.parametrize(
    ("cells", "message", "settling"),
    [
        (["50", "950", "1.000", "2.500"], r"'1.000' may be 1 or 1000.*thousands='\.'", "12,50"),
        (["03/04/2024", "05/05/2024"], "2024-04-03 or 2024-03-04.*dayfirst=True", "25/04/2024"),
    ],
)
def test_what_no_cell_settles_is_refused_with_both_readings(cells, message, settling):
    with pytest.raises(ValueError, match=message):
        learn(cells)
    assert learn([*cells, settling]).columns[0].form in (",", "dmy")
    assert learn(cells, kind="category").columns[0].kind == "category"


def test_a_float_is_never_read_as_thousands():
    assert learn([50, 950, 1.125, 2.375]).columns[0].edges == [[2.3, 50, 950]]
    table = learn(["1,5", "20,5", "900,5", "1.500,5"])
    assert words(table, [1.125]) == words(table, ["1,125"]) != words(table, ["1.125"])


@pytest.mark.parametrize(
    ("fitted", "later"),
    [
        (["25/04/2024", "03/05/2024"], ["04/25/2024", "05/03/2024"]),
        (["1.200,50", "3,25"], ["1,200.50", "1,300"]),
    ],
)
def test_an_export_in_the_rival_form_is_refused(fitted, later):
    with pytest.raises(ValueError, match="must hold cells in the form"):
        words(learn(fitted), later)


def test_a_column_saved_without_a_form_reads_as_it_did():
    number = Column("x", "number", [[10, 1000]], has_strays=True)
    cells = ["$1,200", "1.200", "15%", "-$3", "12,50", "USD 5", "($3)", "5k", "1 200"]
    assert [each for (each,) in words(Table([number, Column("other", "category")]), cells)] == [
        *["x 1000 or more", "x below 10", "x 10 to 1000", "x below 10"],
        *["x: 12,50", "x: usd 5", "x: ($3)", "x: 5k", "x: 1 200"],
    ]
    date = Column("x", "date", unit="date", has_strays=True, zones=[False])
    for cell in "25/04/2024", "20240425", "2024/04/25":
        assert date.words([cell], 2) == [[f"x: {cell}"]]


RNG = np.random.default_rng(0)
SHUFFLED = RNG.permutation(300)
RISING = np.cumsum(RNG.integers(20, size=300)) + 1000


@pytest.mark.parametrize(
    ("name", "cells", "kind"),
    [
        ("x", ["unknown"] * 400 + list(SHUFFLED / 4), "number"),
        ("x", ["1 star", "2 stars", "3 stars"] * 9, "number"),
        ("x", ["Apr 2024", "May 2024"] * 9, "date"),
        ("x", SHUFFLED, "number"),
        ("x", [f"${value}" for value in RISING], "number"),
        ("rank", range(300), "number"),
        ("x", range(300), "identifier"),
        ("x", RISING[::-1], "identifier"),
        ("x", pd.Series(RISING).iloc[SHUFFLED], "identifier"),
        ("x", [f"Ticket {value}" for value in RISING], "identifier"),
        ("order_id", SHUFFLED * 9, "identifier"),
        ("x", [f"T-{value:05x}" for value in SHUFFLED], "identifier"),
        ("x", [RNG.bytes(16).hex("-", 4) for _ in range(300)], "identifier"),
        ("x", pd.date_range("2020-01-01", periods=300).date, "date"),
        ("x", pd.date_range("2020-01-01", periods=300, freq="s"), "date"),
        ("x", [f"error_{value}_disk_full" for value in SHUFFLED], "text"),
        ("x", [f"{value} Oak{value % 40} Street" for value in SHUFFLED], "text"),
        ("x", ["家用电器", "食品饮料"] * 50, "category"),
        ("x", ["01234", "SW1A", "10001"] * 50, "category"),
        ("x", [f"Shop {value % 60}" for value in SHUFFLED], "category"),
        ("x", [f"{value % 9 + 1}{'ABCDEF'[value % 6]}" for value in SHUFFLED], "category"),
        ("x", [f"1.{value % 4}.{value % 13}" for value in SHUFFLED], "category"),
        ("x", pd.Categorical(SHUFFLED), "category"),
    ],
)
def test_kinds_of_untidy_columns(name, cells, kind):
    table = learn(cells, name)
    assert table.columns[0].kind == kind
    table.as_texts(frame_of(cells, name))


def test_a_code_is_the_same_with_and_without_its_zeros():
    table = learn(["01234", "00501", "10001"] * 9)
    assert words(table, ["01234", "True"]) == words(table, [1234.0, 1])


@pytest.mark.parametrize("seed", range(20))
def test_a_bins_name_is_true_of_its_numbers(seed):
    rng = np.random.default_rng(seed)
    spread = rng.normal(size=rng.integers(1, 700)) * 10.0 ** rng.integers(-6, 12)
    values = [*spread.round(rng.integers(9)).tolist(), *rng.integers(6, size=seed * 9).tolist()]
    for value, of_value in zip(values, words(learn(values), values), strict=True):
        for word in of_value:
            match word.split()[1:]:
                case ["below", high]:
                    assert value < float(high)
                case [low, "or", "more"]:
                    assert value >= float(low)
                case [low, "to", high]:
                    assert float(low) <= value < float(high)
                case [only]:
                    assert value == float(only)


def test_a_saved_column_shows_no_password_and_no_card_number():
    cards = (np.random.default_rng(0).integers(10**14, size=30) + 4 * 10**15).tolist()
    frame = pd.DataFrame({"card": cards, "note": [f"hunter{i} rules" for i in range(30)]})
    for table in Table.learn(frame, "auto"), Table.learn_batch(frame, "auto", None, None):
        assert not any(str(secret) in str(to_plain(table)) for secret in ["hunter", *cards])

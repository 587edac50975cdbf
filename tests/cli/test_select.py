"""Rounds of labelling: the verb select, and train on its sheets and on keywords."""

import io
import json
import os
from pathlib import Path

import joblib
import pandas as pd
import pytest
from corpora import TOPICS, noise, topical
from python_calamine import CalamineWorkbook

from sk_textgraph import select_to_label

TEXTS, _labels = topical(120)
LABELS = _labels.tolist()
IDS = [f"{n:05}" for n in range(120)]
TRUTH = dict(zip(IDS, LABELS, strict=True))
QUICK = "--linear --held-out 0"


def read(name):
    if name.endswith(".xlsx"):
        sheet = CalamineWorkbook.from_path(name).get_sheet_by_index(0, load_merged_cells=False)
        header, *rows = sheet.to_python()
        return pd.DataFrame(rows, columns=header)
    return pd.read_csv(name, dtype=str, keep_default_na=False)


def fill_in(name, n_rows=None, answer=TRUTH.get):
    """Label a sheet's first rows, as a person would in a spreadsheet."""
    sheet = read(name)
    sheet.loc[sheet.index[:n_rows], "label"] = sheet["id"].map(answer)
    if name.endswith(".xlsx"):
        sheet.to_excel(name, index=False, engine="xlsxwriter")
    else:
        sheet.to_csv(name, index=False)
    return sheet


@pytest.fixture(autouse=True)
def _pool(run, save_csv):
    save_csv("pool.csv", id=IDS, text=TEXTS)
    Path("k.json").write_text(json.dumps({label: words[:2] for label, words in TOPICS.items()}))


def test_two_rounds_train_together_and_share_no_row(run):
    run("select pool.csv -n 15 -o one.xlsx")
    one = read("one.xlsx")
    assert list(one) == ["id", "text", "suggested_label", "label"]
    assert one["id"].tolist() == [IDS[row] for row in select_to_label(TEXTS, 15, random_state=0)]
    assert set(one["label"]) == set(one["suggested_label"]) == {""}
    fill_in("one.xlsx")
    run(f"train one.xlsx {QUICK}")

    run("select pool.csv one.xlsx -n 15 --model model.joblib -o two.csv")
    two = fill_in("two.csv", 10, lambda number: TRUTH[number].upper())
    assert two["suggested_label"].tolist() == joblib.load("model.joblib").predict(two).tolist()
    assert not set(two["text"]) & set(one["text"])
    result = run("train one.xlsx two.csv --linear --json")
    assert "no label skipped: 5 (lines 12, 13, 14, 15, 16 of two.csv)" in result.stderr
    printed = json.loads(result.stdout)
    assert (printed["n_rows"], list(printed["columns"])) == (25, ["id", "text"])
    model = joblib.load("model.joblib")
    assert sorted(map(str.lower, model.classes_)) == list(TOPICS)

    run(f"train pool.csv one.xlsx two.csv {QUICK}")
    model = joblib.load("model.joblib")
    assert model.n_unlabeled_ > 60
    assert model.column_kinds_ == {"id": "identifier", "text": "text"}


def test_formulas_stay_text_and_are_known_again(run, save_csv):
    texts = ["=1+1", "@ann", "-x", "plain"]
    save_csv("pool.csv", **{"id": IDS[:4], "=body": texts})
    run("select pool.csv -n 4 --text =body -o one.csv")
    assert sorted(fill_in("one.csv")["'=body"]) == ["'-x", "'=1+1", "'@ann", "plain"]
    assert "no text left" in run("select pool.csv one.csv --text =body", code=1).stderr
    run(f"train one.csv --ignore id {QUICK}")
    assert joblib.load("model.joblib").compare_with_training(texts)["n_repeats"] == 4


def test_a_files_own_labelled_and_empty_rows_are_passed_over(run, save_csv):
    texts = ["", *noise(9)[0]]
    save_csv("in.csv", queue=["", "a", "b", *[" "] * 7], id=IDS[:10], text=texts)
    result = run("select in.csv --label queue --text text")
    sheet = pd.read_csv(io.StringIO(result.stdout))
    assert list(sheet) == ["id", "text", "suggested_label", "queue"]
    assert sorted(sheet["id"]) == list(range(3, 10))
    assert "Only 7 of the 50" in result.stderr


def test_a_folder_of_texts_and_a_sheet_in_parquet(run):
    Path("texts", "done").mkdir(parents=True)
    for name, text in zip(["a.txt", "b.txt", "c.txt", "done/d.txt"], noise(9)[0], strict=False):
        Path("texts", name).write_text(text)
    run("select texts -n 2 -o one.parquet")
    (last,) = run("select texts one.parquet --json").stdout.splitlines()
    files = [*pd.read_parquet("one.parquet")["file"], json.loads(last)["file"]]
    assert sorted(files) == ["a.txt", "b.txt", "c.txt"]


def test_reading_options_describe_the_first_file_alone(run):
    texts = [f"café {text}" for text in noise(6)[0]]
    lines = ["Export", "id;text", *map(";".join, zip(IDS, texts, strict=False))]
    Path("in.csv").write_text("\n".join(lines), "cp1252")
    run("select in.csv --skip 1 --encoding cp1252 -n 4 -o one.csv")
    assert Path("one.csv").read_text("utf-8").startswith("\ufeffid;text;suggested_label;label\n")
    second = run("select in.csv one.csv --skip 1 --encoding cp1252 --json").stdout.splitlines()
    assert len(second) == 2
    assert json.loads(second[0])["text"] in texts
    assert "only to the first file" in run("select one.csv in.csv", code=1).stderr


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        (["Export,", "id,text", *map(",".join, zip(IDS, TEXTS, strict=True))], "--skip 1"),
        (["id", *IDS], "no named column of texts"),
        (["label"] + ["a"] * 3, "no named column of texts"),
    ],
)
def test_a_file_whose_texts_are_not_found(run, lines, cause):
    assert cause in run("select -", stdin="\n".join(lines), code=1).stderr


@pytest.mark.parametrize("name", ["one.csv", "one.xlsx"])
def test_a_sheet_is_overwritten_only_while_it_holds_no_label(run, name):
    for _ in range(2):
        run(f"select pool.csv -n 5 -o {name}")
    fill_in(name, 1)
    before = Path(name).read_bytes()
    assert "may hold labels" in run(f"select pool.csv -o {name}", code=1).stderr
    assert Path(name).read_bytes() == before


def test_in_a_sheet_of_tags_an_empty_cell_is_not_a_row_without_tags(run):
    run("select pool.csv -n 40 -o one.csv")
    tags = {"energy": "energy; news", "sport": "sport; news", "food": ";"}
    fill_in("one.csv", 30, lambda number: tags[TRUTH[number]])
    result = run(f"train one.csv --tags ; --ignore id {QUICK} --json")
    assert json.loads(result.stdout)["n_rows"] == 30
    run("select pool.csv one.csv -n 30 --model model.joblib -o two.csv")
    two = read("two.csv")
    predicted = joblib.load("model.joblib").predict(two)
    assert two["suggested_label"].tolist() == ["; ".join(sorted(each)) for each in predicted]
    assert "energy; news" in set(two["suggested_label"])


def test_a_report_on_several_files_cites_each_row_with_its_file(run, save_csv):
    save_csv("a.csv", text=TEXTS[:60], label=LABELS[:60])
    save_csv("b.csv", note=IDS[:60], Label=LABELS[59:119], TEXT=TEXTS[60:])
    result = run("train a.csv b.csv --linear")
    assert "Ignoring the columns ['note'] of b.csv" in result.stderr
    assert " of b.csv: labelled" in result.stdout
    assert "--ignore 'note'" in run("train b.csv a.csv", code=1).stderr


def test_from_keywords_alone_and_then_with_a_partly_filled_sheet(run):
    result = run("train pool.csv --keywords k.json --linear")
    assert "  sport: " in result.stderr
    assert joblib.load("model.joblib").score(read("pool.csv"), LABELS) > 0.9

    run("select pool.csv -n 30 --model model.joblib -o one.csv")
    fill_in("one.csv", 12, lambda number: TRUTH[number].title())
    result = run(f"train one.csv --keywords k.json {QUICK} --json")
    assert json.loads(result.stdout)["notices"] == {
        "Rows with no label kept as unlabelled texts": 18
    }
    model = joblib.load("model.joblib")
    assert model.classes_.tolist() == list(TOPICS)
    assert model.n_unlabeled_ > 0


def test_the_labels_own_words_as_keywords(run, save_csv):
    save_csv("in.csv", text=["the first", "a second", *TEXTS], label=["oil", "goal", *[""] * 120])
    run(f"train in.csv --keywords labels {QUICK}")
    assert joblib.load("model.joblib").predict(["oil", "goal"]).tolist() == ["oil", "goal"]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"{'a': ['b']}", "is not JSON"),
        (b'["oil"]', "does not give each class"),
        (b'{"a": [1]}', "the class 'a' has [1]"),
        (b'{"a": "oil", "A ": "goal"}', "'a' twice"),
        (b'{"a": "caf\xe9"}', "not UTF-8"),
    ],
)
def test_a_faulty_file_of_keywords(run, content, cause):
    Path("k.json").write_bytes(content)
    assert cause in run("train pool.csv --keywords k.json", code=1).stderr


@pytest.mark.parametrize(
    ("line", "code", "cause"),
    [
        ("select pool.csv -n 0", 2, "--count"),
        ("select pool.csv -o pool.csv", 1, "overwrite"),
        ("select pool.csv -o k.json", 1, "must end in"),
        ("select pool.csv --label suggested_label", 1, "--label cannot"),
        ("select pool.csv --label id", 1, "Every row of pool.csv has a label"),
        ("select pool.csv --label text --model m", 1, "read as input"),
        ("select pool.csv --text body -o out.csv", 1, "no column 'body'"),
        ("train pool.csv --keywords absent.json", 1, "absent.json"),
        ("train pool.csv --keywords k.json --label queue", 1, "no column 'queue'"),
        ("train pool.csv --keywords labels", 1, "no column 'label'"),
        ("train pool.csv --keywords k.json --report r.html", 1, "No row has a label"),
        ("train pool.csv --keywords k.json -o k.json", 1, "overwrite"),
        ("train pool.csv --keywords k.json --tags ,", 2, "one label a row"),
        ("train pool.csv --keywords k.json --update m", 2, "--keywords"),
        ("train pool.csv pool.csv --dask", 2, "one folder"),
    ],
)
def test_a_mistake_is_named(run, saved, line, code, cause):
    assert cause in run(line, code=code).stderr
    assert sorted(os.listdir()) == ["k.json", "m", "pool.csv"]

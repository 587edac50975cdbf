import csv
import datetime as dt
import io
import json
import os
import zipfile
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from corpora import topical
from python_calamine import CalamineWorkbook

from sk_textgraph import LinearDGoWClassifier
from sk_textgraph._cli import predict

pytestmark = pytest.mark.usefixtures("saved")

PIECES = [*",;\t\n\"'\\=- ", "007", "1e5", "NA", "é", "猫", "oil", "goal", "1,5", "<r>", "</r>"]


def read_back(name):
    """Return a file's rows with its header, by other code than the command's."""
    if name.endswith(".xlsx"):
        return (
            CalamineWorkbook.from_path(name)
            .get_sheet_by_index(0, load_merged_cells=False)
            .to_python()
        )
    if name.endswith("sv"):
        with open(name, encoding="utf-8-sig", newline="") as file:
            return list(csv.reader(file, delimiter="\t" if name.endswith(".tsv") else ","))
    if name.endswith(".parquet"):
        records = pq.read_table(name).to_pylist()
    else:
        records = list(map(json.loads, Path(name).read_bytes().splitlines()))
    return [list(records[0]), *(list(record.values()) for record in records)]


def save(frame, name):
    if name.endswith(".xlsx"):
        plain = {"options": {"strings_to_formulas": False}}
        frame.to_excel(name, index=False, engine="xlsxwriter", engine_kwargs=plain)
    elif name.endswith(".parquet"):
        frame.to_parquet(name)
    elif name.endswith(".jsonl"):
        frame.to_json(name, orient="records", lines=True)
    else:
        frame.to_csv(name, index=False, sep="\t" if name.endswith(".tsv") else ",")


@pytest.mark.parametrize("seed", range(25))
def test_any_cells_survive_between_any_two_formats(run, saved, monkeypatch, seed):
    monkeypatch.setattr(predict, "ROWS_IN_A_BATCH", 7)
    rng = np.random.default_rng(seed)
    suffixes = ["csv", "tsv", "xlsx", "parquet", "jsonl"]
    source, output = f"in.{suffixes[seed // 5]}", f"out.{suffixes[seed % 5]}"

    def cell():
        return "".join(rng.choice(PIECES, rng.integers(5))) + "." * rng.integers(2)

    rows = [[f"{row:03}", cell() + "!", cell() + "?"] for row in range(20)]
    frame = pd.DataFrame(rows, columns=["id", "text", " A note"])
    save(frame, source)
    run(f"predict m {source} -o {output} --keep-formulas")
    header, *written = read_back(output)
    assert header == [*frame, "predicted", "probability"]
    assert [row[:3] for row in written] == rows
    assert [row[3] for row in written] == saved.predict(frame).tolist()
    expected = saved.predict_proba(frame).max(axis=1)
    assert [float(row[4]) for row in written] == pytest.approx(expected, abs=1e-4)


def test_types_are_kept(run):
    day = dt.date(2024, 3, 1)
    table = pa.table({"text": ["oil", "goal"], "n": [2**60, None], "day": [day, day]})
    pq.write_table(table, "in.parquet")
    run("predict m in.parquet -o out.parquet")
    assert pq.read_table("out.parquet").select(table.column_names) == table
    run("predict m in.parquet -o out.xlsx")
    assert read_back("out.xlsx")[1][:3] == ["oil", str(2**60), day]


def test_formulas_stay_text(run, save_csv):
    cells = ["=1+1", "@SUM(A1)", "-2+3", "-2.5", "-", "<r><f>1</f></r>"]
    save_csv("in.csv", **{"text": ["oil"] * 6, "=A1": cells})
    assert "apostrophe: 4" in run("predict m in.csv -o out.csv").stderr
    defused = ["'=A1", "'=1+1", "'@SUM(A1)", "'-2+3", *cells[3:]]
    assert [row[1] for row in read_back("out.csv")] == defused
    run("predict m in.csv -o out.xlsx")
    assert [row[1] for row in read_back("out.xlsx")] == ["=A1", *cells]
    with zipfile.ZipFile("out.xlsx") as book:
        assert b"<f>" not in book.read("xl/worksheets/sheet1.xml")


def test_a_european_file_opens_again_in_its_spreadsheet(run):
    Path("in.csv").write_bytes("text;Preis\nÖl oil;1,50\n".encode("cp1252"))
    run("predict m in.csv --encoding cp1252 -o out.csv")
    start = "\ufefftext;Preis;predicted;probability\nÖl oil;1,50;energy;"
    assert Path("out.csv").read_text("utf-8").startswith((f"{start}0,", f"{start}1,0"))


def test_confidence_and_main_words(run, saved, save_csv):
    texts = [topical(1)[0][0], "unheard words", "the garlic"]
    save_csv("in.csv", body=texts)
    assert "--text" in run("predict m in.csv", code=1).stderr
    printed = run("predict m in.csv --text body --precision 0.9 --explain").stdout
    answers = pd.read_csv(io.StringIO(printed))
    assert answers["confident"].tolist() == saved.is_confident(texts, 0.9).tolist()
    assert answers["confident"].tolist()[:2] == [True, False]
    assert answers["main_words"][2].split("; ")[0] == "garlic"


def test_tags_of_a_table_with_numbered_columns(run):
    texts, labels = topical(90)
    prices = [900, 5] * 45
    tags = [{str(a), "dear"} if p > 100 else {str(a)} for a, p in zip(labels, prices, strict=True)]
    joblib.dump(LinearDGoWClassifier().fit(pd.DataFrame({0: texts, 1: prices}), tags), "m")
    Path("in.csv").write_text("1,0\n900,crude oil barrel\n5,goal match coach\n")
    run("predict m in.csv -o out.csv")
    assert [row[2] for row in read_back("out.csv")[1:]] == ["dear; energy", "sport"]
    run("predict m in.csv -o out.parquet --explain")
    _, first, second = read_back("out.parquet")
    assert (first[2], len(first[3]), second[2]) == (["dear", "energy"], 2, ["sport"])


def test_each_batch_is_written_before_the_next_is_read(run, monkeypatch):
    monkeypatch.setattr(predict, "ROWS_IN_A_BATCH", 2)
    result = run("predict m - --delimiter ,", stdin="text\noil\ngoal\noil,gas\n", code=1)
    assert len(result.stdout.splitlines()) == 3


@pytest.mark.parametrize(
    ("content", "output", "cause"),
    [
        ("text\noil\n", "./in.csv", "overwrite"),
        ("text\noil\n", "m", "overwrite"),
        ("text\noil\n", "out.pdf", "must end in"),
        ("text\noil\n", "nowhere/out.csv", "was not written"),
        ("text,Predicted\noil,food\n", "out.csv", "already has"),
        ('text\noil\n"cut short', "out.csv", "cut short"),
        ("text\n" + "oil " * 9000, "out.xlsx", "does not fit"),
    ],
    ids=range(7),
)
def test_a_refusal_changes_no_file(run, content, output, cause):
    Path("in.csv").write_text(content)
    Path("out.csv").write_text("earlier")
    before = {name: Path(name).read_bytes() for name in os.listdir()}
    assert cause in run(f"predict m in.csv -o {output}", code=1).stderr
    assert {name: Path(name).read_bytes() for name in os.listdir()} == before

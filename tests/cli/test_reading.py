"""Files as people save them give the clean file's rows, or a message that names the option."""

import json
from pathlib import Path

import pandas as pd
import pytest

pytestmark = pytest.mark.usefixtures("saved")

CLEAN = "id,text\n007,crude oil café\n008,a late goal\n"
ROWS = [["007", "crude oil café", "energy"], ["008", "a late goal", "sport"]]


def rows_of(result):
    return [list(json.loads(line).values())[:-1] for line in result.stdout.splitlines()]


@pytest.mark.parametrize(
    ("content", "notice"),
    [
        (CLEAN, ""),
        (CLEAN.replace(",", ";"), ""),
        (CLEAN.replace(",", "\t"), ""),
        (CLEAN.replace("\n", "\r"), ""),
        ("\ufeff" + CLEAN.replace("\n", "\r\n", 1), ""),
        (CLEAN.replace("text", " TEXT "), ""),
        (CLEAN.replace("goal", "goal,"), ""),
        ("\n" + CLEAN.replace("\n008", "\n , \n008"), "Blank rows skipped: 2 (lines 1, 4)"),
        (CLEAN.replace("\n008", "\nid,text\n008"), "header skipped: 1 (line 3)"),
    ],
)
def test_these_need_no_option(run, content, notice):
    Path("in.csv").write_bytes(content.encode())
    result = run("predict m in.csv --json")
    assert rows_of(result) == ROWS
    assert notice in result.stderr


@pytest.mark.parametrize(
    ("content", "option"),
    [
        (CLEAN.encode("cp1252"), "--encoding cp1252"),
        (CLEAN.encode("utf-16"), "--encoding utf-16"),
        (f"Tickets of March\n\n{CLEAN}".encode(), "--skip 1"),
        (f"sep=;\n{CLEAN}".replace(",", ";").encode(), "--skip 1"),
        (CLEAN.partition("\n")[2].encode(), "--columns id,text"),
        (CLEAN.replace(",", "^").encode(), "--delimiter ^"),
    ],
)
def test_these_name_the_option_that_reads_them(run, content, option):
    Path("in.csv").write_bytes(content)
    assert option.split()[0] in run("predict m in.csv", code=1).stderr
    assert rows_of(run(f"predict m in.csv --json {option}")) == ROWS


@pytest.mark.parametrize(("last", "code"), [("goal", 1), ('goal"', 0)])
def test_stray_quotation_marks_lose_no_row_in_silence(run, last, code):
    texts = ['"oil', "soup", last]
    Path("in.tsv").write_text("id\ttext\n" + "".join(f"1\t{text}\n" for text in texts))
    message = run("predict m in.tsv", code=code).stderr
    assert "--no-quotes" in message
    assert "line 2" in message.lower()
    assert [row[1] for row in rows_of(run("predict m in.tsv --json --no-quotes"))] == texts


def test_uneven_rows(run):
    Path("in.csv").write_text(CLEAN + "Total: 2\n", "utf-8")
    notices = run("predict m in.csv").stderr
    assert "empty cells: 1 (line 4)" in notices
    assert "no text: 1 (line 4)" in notices
    assert rows_of(run("predict m in.csv --json --skip-last 1")) == ROWS
    Path("in.csv").write_text(CLEAN + "009,oil, gas\n", "utf-8")
    assert "Line 4 of in.csv has 3 cells" in run("predict m in.csv", code=1).stderr


def test_a_workbook_with_a_cover_and_a_title(run):
    with pd.ExcelWriter("in.xlsx", engine="xlsxwriter") as book:
        pd.DataFrame({"About": ["us"]}).to_excel(book, sheet_name="Cover", index=False)
        pd.DataFrame({"id": [7], "Text": ["oil"]}).to_excel(
            book, sheet_name="Rows", startrow=2, index=False
        )
        book.sheets["Rows"].write(0, 0, "March")
    assert "--sheet" in run("predict m in.xlsx", code=1).stderr
    assert "'Rows'" in run("predict m in.xlsx --sheet Other", code=1).stderr
    assert "\n7,oil,energy," in run("predict m in.xlsx --sheet Rows --skip 1").stdout


def test_json_lines_whose_keys_vary(run):
    Path("in.jsonl").write_text('{"text": "oil"}\n\n{"id": 7, "text": "goal"}\n')
    rows = rows_of(run("predict m in.jsonl --json"))
    assert rows == [["oil", None, "energy"], ["goal", 7, "sport"]]


def test_standard_input(run):
    assert rows_of(run("predict m - --json", stdin=CLEAN)) == ROWS
    result = run("predict m - --json --format lines", stdin='oil, "gas\ngoal')
    assert rows_of(result) == [['oil, "gas', "energy"], ["goal", "sport"]]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("in.csv", "", "is empty"),
        ("in.xlsx", CLEAN, "not a workbook"),
        ("in.parquet", CLEAN, "Parquet"),
        ("in.jsonl", '{"text": "oil"}\n{"text"', "Line 2"),
    ],
)
def test_a_broken_file_is_refused_with_the_cause(run, name, content, cause):
    Path(name).write_text(content, "utf-8")
    assert cause in run(f"predict m {name}", code=1).stderr

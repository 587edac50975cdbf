"""The verbs train, evaluate and info."""

import errno
import json
import os
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest
from corpora import topical
from sklearn.base import clone

from sk_textgraph import evaluate
from sk_textgraph._cli.train import choose_held_out

TEXTS, _labels = topical(90)
LABELS = _labels.tolist()
CLASSES = ["energy", "food", "sport"]
QUICK = "--linear --held-out 0"


def test_from_an_untidy_table_to_a_report_and_a_model_of_all_the_rows(run, save_csv):
    labels = ["", "FOOD", " sport ", *LABELS[3:]]
    save_csv("in.csv", id=range(90), Body=TEXTS, team=LABELS, shop=[1, 2] * 45, Queue=labels)
    result = run(
        "train in.csv -l queue --kind shop=category --set max_epochs=1 --report r.html --json"
    )
    for notice in "no label skipped: 1 (line 2)", "'FOOD' as 'food'", "--ignore 'team'":
        assert notice in result.stderr
    printed = json.loads(result.stdout)
    kinds = {"id": "identifier", "Body": "text", "team": "category", "shop": "category"}
    assert (printed["columns"], printed["n_rows"]) == (kinds, 89)
    assert 10 <= printed["report"]["n_texts"] <= 25
    assert printed["report"]["drift"]["n_training_texts"] == 89 - printed["report"]["n_texts"]
    assert "<html" in Path("r.html").read_text("utf-8")
    rows = pd.read_csv("in.csv")
    assert joblib.load("model.joblib").compare_with_training(rows)["n_training_texts"] == 89

    about = json.loads(run("info model.joblib --json").stdout)
    assert (about["classes"], about["leaking_columns"]) == (CLASSES, ["team"])
    assert about["parameters"]["max_epochs"] == 1
    run(f"train in.csv -l queue --ignore TEAM --ignore id --ignore shop {QUICK}")
    assert "Columns     Body (text)\n" in run("info model.joblib").stdout


def test_near_copies_stay_on_one_side():
    rng = np.random.default_rng(0)
    originals = [" ".join(f"w{n}" for n in rng.integers(9999, size=40)) for _ in range(50)]
    texts = [f"{text} {end}" for text in originals for end in ("thanks", "regards", "bye")]
    X = pd.DataFrame({"text": texts, "price": range(150)})
    is_held = choose_held_out(X, ["a"] * 75 + ["b"] * 75, {"text": "text", "price": "number"}, 0.2)
    assert set(is_held.reshape(50, 3).sum(axis=1)) == {0, 3}
    assert (is_held[:75].sum(), is_held[75:].sum()) == (15, 15)


@pytest.mark.parametrize(
    ("columns", "options"),
    [
        ({"tags": ["a-b <-> c", "C", "", "a-b|c"]}, "-l tags --tags <-> --tags |"),
        ({"a-b": ["x", "", "0", "TRUE"], "c": [1, "yes", "no", 1]}, "-l a-b -l c"),
        ({"one": ["a-b", "c", "", "c"], "two": ["c", "", "", "a-b"]}, "-l one -l two --tags ,"),
        ({"tags": [["a-b", "c"], ["c"], [], ["c", "a-b"]]}, "-l tags"),
    ],
)
def test_each_way_to_write_tags(run, columns, options):
    texts = ["oil and goal", "goal", "soup", "goal and oil"]
    pd.concat([pd.DataFrame({"text": texts, **columns})] * 8).to_json(
        "in.jsonl", orient="records", lines=True
    )
    assert "no tag: 8 (lines 3, 7," in run(f"train in.jsonl {options} {QUICK}").stderr
    assert joblib.load("model.joblib").predict(texts[:3]) == [{"a-b", "c"}, {"c"}, set()]
    report = json.loads(run(f"evaluate model.joblib in.jsonl {options} --json").stdout)
    assert [each["f1"] for each in report["classes"]] == [1, 1]


@pytest.mark.parametrize(
    ("columns", "advice"),
    [
        ({"label": ["a<->b", "b"] * 45}, "--tags '<->'"),
        ({"label": [0, 1] * 45, "other": [1, 0, 0] * 30}, "['other'] hold yes or no"),
        ({"label": [*LABELS[1:], "Total"]}, "'Total' (line 91). If the last row is a total"),
    ],
)
def test_doubtful_labels_are_named(run, save_csv, columns, advice):
    save_csv("in.csv", text=TEXTS, **columns)
    assert advice in run(f"train in.csv {QUICK}").stderr


def test_a_folder_for_each_class_and_unlabelled_texts(run, save_csv):
    for number, (text, label) in enumerate(zip(TEXTS, LABELS, strict=True)):
        Path("texts", label).mkdir(parents=True, exist_ok=True)
        Path("texts", label, f"{number}.txt").write_text(text)
    Path("texts", "food", ".DS_Store").write_bytes(b"\xff")
    save_csv("more.csv", Text=topical(30, seed=1)[0])
    run(f"train texts --unlabeled more.csv {QUICK}")
    model = joblib.load("model.joblib")
    assert (model.classes_.tolist(), list(model.feature_names_in_)) == (CLASSES, ["text"])
    assert model.n_unlabeled_ > 0
    assert "on 90 labelled texts" in run("evaluate model.joblib texts").stdout


def test_a_batch_is_added_under_the_models_own_spellings(run, saved, save_csv):
    texts = [*TEXTS[:30], *(f"violin concert {n}" for n in range(20))]
    save_csv("in.csv", text=texts, label=[*map(str.upper, LABELS[:30]), *["music"] * 20])
    report = json.loads(run("train in.csv --update m -o m --json").stdout)["report"]
    assert report["comparison"] is not None
    model = joblib.load("m")
    assert model.predict(["violin", "crude oil"]).tolist() == ["music", "energy"]
    assert model.compare_with_training(texts)["n_training_texts"] == 350


def test_a_folder_of_parquet_files_on_dask(run):
    frame = pd.DataFrame({"Text ": TEXTS, "label": [None, "FOOD", *LABELS[2:]]})
    Path("parts").mkdir()
    frame[:45].to_parquet("parts/a.parquet", index=False)
    frame[45:].to_parquet("parts/b.parquet", index=False)
    assert "no label skipped: 1" in run("train parts --dask --linear").stderr
    model = joblib.load("model.joblib")
    assert (model.classes_.tolist(), model.score(TEXTS, LABELS)) == (CLASSES, 1)


@pytest.mark.parametrize(
    ("error", "code"), [(KeyboardInterrupt(), 130), (OSError(errno.ENOSPC, "No space left"), 1)]
)
def test_a_failed_save_leaves_the_earlier_model(run, save_csv, monkeypatch, error, code):
    def dump_half(model, file):
        file.write(b"half")
        raise error

    save_csv("in.csv", text=TEXTS, label=LABELS)
    Path("m").write_text("earlier")
    monkeypatch.setattr(joblib, "dump", dump_half)
    run("train in.csv -o m --linear --report r.html", code=code)
    assert (sorted(os.listdir()), Path("m").read_text()) == (["in.csv", "m"], "earlier")


@pytest.mark.parametrize(
    ("line", "code", "cause"),
    [
        ("train in.csv -l topic", 1, "Its columns are ['text', 'label']"),
        ("train in.csv -o in.csv", 1, "overwrite"),
        ("train in.csv --set windows=3", 1, "'windows'"),
        ("train in.csv --set window=none --set min_df=-1", 1, "min_df"),
        ("train in.csv --set window", 2, "NAME=VALUE"),
        ("train in.csv --ignore text", 1, "no column left"),
        ("train in.csv -l text -l label", 1, "--tags"),
        ("train in.csv --update m --linear", 2, "--linear"),
        ("train in.csv --dask", 1, "Parquet"),
        ("train in.csv --dask --tags ,", 2, "--tags"),
        ("train in.csv --report r.pdf", 1, ".html"),
        ("train in.csv --encoding klingon", 2, "cp1252"),
        ("train absent.csv", 2, "does not exist"),
        ("evaluate m in.csv -l label --tags ,", 1, "trained on tags"),
        ("info in.csv", 1, "cannot be loaded as a model"),
    ],
)
def test_a_mistake_is_named(run, saved, save_csv, line, code, cause):
    save_csv("in.csv", text=TEXTS, label=LABELS)
    assert cause in run(line, code=code).stderr
    assert sorted(os.listdir()) == ["in.csv", "m"]


def test_evaluate_gives_the_librarys_scores_and_cites_the_files_lines(run, saved, save_csv):
    labels = [*LABELS[:30], "sport", *LABELS[31:]]
    save_csv("in.csv", text=["no label", *TEXTS], label=["", *map(str.title, labels)])
    result = run("evaluate m in.csv -l label --against m --report r.json")
    assert "Row 33: labelled “sport”" in result.stdout
    report = json.loads(Path("r.json").read_text())
    assert report["scores"] == evaluate(saved, TEXTS, labels).to_dict()["scores"]
    assert report["comparison"] is not None
    drift = json.loads(run("evaluate m in.csv --json").stdout)
    assert (drift["scores"], drift["drift"]["n_texts"]) == (None, 91)


def test_models_of_different_columns_can_be_compared(run, saved, save_csv):
    save_csv("in.csv", text=TEXTS, price=[900, 5] * 45, label=LABELS)
    run(f"train in.csv -o table {QUICK}")
    for one, other in ("m", "table"), ("table", "m"):
        printed = run(f"evaluate {one} in.csv -l label --against {other} --json").stdout
        assert json.loads(printed)["scores"]["accuracy"]["value"] == 1


def test_a_model_of_tags_is_not_scored_on_unsplit_cells(run, save_csv):
    save_csv("in.csv", text=TEXTS, label=[f"{label};new" for label in LABELS[:45]] + LABELS[45:])
    run(f"train in.csv --tags ; {QUICK}")
    assert "--tags ';'" in run("evaluate model.joblib in.csv -l label", code=1).stderr


def test_a_batch_keeps_numeric_classes_and_announces_new_ones(run, save_csv):
    codes = [CLASSES.index(label) for label in LABELS]
    save_csv("first.csv", text=TEXTS, label=codes)
    save_csv("next.csv", text=TEXTS, label=[7, *map(float, codes[1:])])
    run(f"train first.csv {QUICK}")
    result = run("train next.csv --update model.joblib --held-out 0")
    assert "has not met: 1, as ['7']" in result.stderr
    assert joblib.load("model.joblib").classes_.tolist() == ["0", "1", "2", "7"]


def test_evaluate_pairs_models_of_one_column_and_guesses_no_other(run, save_csv, text_model):
    joblib.dump(clone(text_model).fit(TEXTS, LABELS), "bare")
    save_csv("in.csv", Text=TEXTS, label=LABELS)
    run(f"train in.csv {QUICK}")
    assert "two models" in run("evaluate bare in.csv -l label --against model.joblib").stdout
    save_csv("ids.csv", number=range(90), label=LABELS)
    assert "--text" in run("evaluate model.joblib ids.csv -l label", code=1).stderr
    assert "hold labels" in run("train ids.csv --text label", code=1).stderr


def test_empty_records_keep_their_places(run, saved):
    pd.DataFrame({"text": ["oil", "", None, "goal"]}).to_parquet("in.parquet")
    run("predict m in.parquet -o out.parquet")
    assert pd.read_parquet("out.parquet")["predicted"].tolist()[::3] == ["energy", "sport"]

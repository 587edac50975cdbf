"""The docs and the examples."""

import re
import runpy
import sys
from pathlib import Path

import joblib
import pandas as pd
import pytest
from corpora import topical

import sk_textgraph
from sk_textgraph.datasets import load_docstrings

ROOT = Path(__file__).parents[1]
PAGES = [
    pytest.param(
        str(page.relative_to(ROOT)),
        marks=[pytest.mark.download] * (page.stem in ("encoder", "pretrained")),
    )
    for page in sorted([ROOT / "README.md", *(ROOT / "docs").glob("*.md")])
    if "```py" in page.read_text("utf-8")
]


@pytest.mark.parametrize("page", PAGES)
def test_the_code_in_the_docs_runs(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    blocks = re.findall(r"```py\w*\n(.*?)```", (ROOT / page).read_text("utf-8"), re.DOTALL)
    names = {}
    exec("\n".join(blocks), names)
    data = names.get("corpus", names)
    assert names["model"].score(data["X_test"], data["y_test"]) > 0.7


def run_example(name, monkeypatch, *arguments):
    monkeypatch.setattr(sys, "argv", [name, *map(str, arguments)])
    return runpy.run_path(str(ROOT / "examples" / name))


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:::mlflow")
@pytest.mark.parametrize("is_table", [False, True])
def test_an_mlflow_model_gives_the_same_answers(is_table, tmp_path, monkeypatch):
    monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
    monkeypatch.chdir(tmp_path)
    mlflow = pytest.importorskip("mlflow", reason="MLflow is in no extra: pip install mlflow")
    texts, labels = topical(60)
    X = pd.DataFrame({"text": texts, "price": [900.5, 5.5] * 30}) if is_table else texts
    model = sk_textgraph.DGoWClassifier(max_epochs=1).fit(X, labels)
    joblib.dump(model, "model.joblib")
    run_example("to_mlflow.py", monkeypatch, "model.joblib", "made", "./ours.whl")
    assert list(mlflow.pyfunc.load_model("made").predict(X)) == list(model.predict(X))
    assert (mlflow.sklearn.load_model("made").predict_proba(X) == model.predict_proba(X)).all()
    assert "./ours.whl" in Path("made", "requirements.txt").read_text("utf-8").split()


def test_cleanlab_finds_the_spoiled_labels(monkeypatch):
    names = run_example("wrong_labels.py", monkeypatch)
    assert names["n_found"] >= 25
    assert len(names["suspects"]) < 120


def test_mapies_sets_cover_the_labels(monkeypatch):
    names = run_example("prediction_sets.py", monkeypatch)
    assert names["is_covered"].mean() > 0.9
    assert names["sets"].sum(axis=1).mean() < 2


def test_handing_over_raises_accuracy(tmp_path, monkeypatch, capsys):
    run_example("hand_over.py", monkeypatch, tmp_path / "curve.png")
    on_half, on_all = map(float, re.findall(r"([\d.]+)%", capsys.readouterr().out)[:2])
    assert on_half > on_all + 10
    assert (tmp_path / "curve.png").exists()


def test_a_plain_pyg_model_learns_from_the_texts_graphs(monkeypatch):
    assert run_example("pyg_loop.py", monkeypatch)["accuracy"] > 0.6


def test_the_search_over_own_layers(monkeypatch):
    scores = run_example("own_layers.py", monkeypatch)["search"].cv_results_["mean_test_score"]
    assert len(scores) == 3
    assert scores.min() > 0.6


def test_the_pictures_example(tmp_path, monkeypatch):
    run_example("pictures.py", monkeypatch, tmp_path)
    assert len(list(tmp_path.glob("*.png"))) == 6
    assert (tmp_path / "explanations.html").read_text("utf-8").count(" against ") >= 4


def test_the_demo_trains_compares_and_reloads(monkeypatch, capsys):
    run_example("demo.py", monkeypatch)
    printed = capsys.readouterr().out
    ours, svm = map(float, re.findall(r"accuracy ([\d.]+)%", printed))
    assert min(ours, svm) > 80
    assert "reloaded" in printed


@pytest.mark.parametrize(
    ("script", "n_candidates"),
    [
        pytest.param("dgow_paper", 10, marks=pytest.mark.download),
        ("dgow_default", 6),
        ("label_gcn", 7),
    ],
)
def test_the_ablation_examples(script, n_candidates, monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "examples" / "ablations")
    ablate = runpy.run_path(str(ROOT / "examples" / "ablations" / f"{script}.py"))["ablate"]
    corpus = load_docstrings()
    corpus.update({key: corpus[key][::9] for key in ("X_train", "y_train")})
    accuracies = ablate("docstrings", corpus, hidden_size=8, max_epochs=2)
    assert len(accuracies) == n_candidates
    assert len(set(accuracies.values())) > 1


def test_the_reference_has_every_public_name():
    listed = re.findall(
        r"auto(?:class|function):: sk_textgraph\.(\w+)", (ROOT / "docs" / "api.md").read_text()
    )
    assert sorted(listed) == sk_textgraph.__all__

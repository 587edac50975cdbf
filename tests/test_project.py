"""The docs and the examples."""

import re
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

import sk_textgraph
from sk_textgraph.datasets import load_docstrings

ROOT = Path(__file__).parents[1]
PAGES = [
    pytest.param(
        str(page.relative_to(ROOT)), marks=[pytest.mark.download] * (page.stem == "pretrained")
    )
    for page in sorted([ROOT / "README.md", *(ROOT / "docs").glob("*.md")])
    if "```python" in page.read_text("utf-8")
]


@pytest.mark.parametrize("page", PAGES)
def test_the_code_in_the_docs_runs(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / page).read_text("utf-8"), re.DOTALL)
    names = {}
    exec("\n".join(blocks), names)
    assert names["model"].score(names["corpus"].X_test, names["corpus"].y_test) > 0.7


def test_the_pictures_example(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "argv", ["pictures.py", str(tmp_path)])
    runpy.run_path(str(ROOT / "examples" / "pictures.py"))
    assert len(list(tmp_path.glob("*.png"))) == 6
    assert (tmp_path / "explanations.html").read_text("utf-8").count(" against ") >= 4


def test_the_demo_trains_compares_and_reloads(monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["demo.py"])
    runpy.run_path(str(ROOT / "examples" / "demo.py"))
    printed = capsys.readouterr().out
    ours, svm = map(float, re.findall(r"accuracy ([\d.]+)%", printed))
    assert min(ours, svm) > 80
    assert "reloaded" in printed


@pytest.mark.parametrize(
    ("script", "n_candidates"),
    [
        pytest.param("dgow_paper", 9, marks=pytest.mark.download),
        ("dgow_default", 6),
        ("label_gcn", 7),
    ],
)
def test_the_ablation_examples(script, n_candidates, monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "examples" / "ablations")
    ablate = runpy.run_path(str(ROOT / "examples" / "ablations" / f"{script}.py"))["ablate"]
    corpus = load_docstrings()
    corpus.update({key: corpus[key][::9] for key in ("X_train", "y_train", "X_test", "y_test")})
    accuracies = ablate("docstrings", corpus, hidden_size=8, max_epochs=2)
    assert len(accuracies) == n_candidates
    assert len(set(accuracies.values())) > 1


def test_the_tables_in_the_docs_are_the_stored_ones(tmp_path, monkeypatch):
    monkeypatch.setenv("SK_TEXTGRAPH_DATA", str(tmp_path))
    check = """
import report
for page in report.PAGES:
    text = page.read_text("utf-8")
    assert report.BLOCK.search(text)
    assert report.BLOCK.sub(report.printed, text) == text, "run benchmarks/report.py"
"""
    subprocess.run([sys.executable, "-c", check], cwd=ROOT / "benchmarks", check=True)
    assert not list(tmp_path.iterdir()), "printing a stored table must not fetch a corpus"


def test_the_reference_has_every_public_name():
    listed = re.findall(r"autoclass:: sk_textgraph\.(\w+)", (ROOT / "docs" / "api.md").read_text())
    assert sorted(listed) == sk_textgraph.__all__

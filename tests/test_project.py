"""The docs, the demo and the layers."""

import ast
import doctest
import re
import runpy
import sys
from pathlib import Path

import pytest

import sk_textgraph

ROOT = Path(__file__).parents[1]
LAYERS = [
    "_support",
    "_text",
    "_graph",
    "_network",
    "_explanation",
    "_estimators",
    "analysis",
    "plotting",
    "datasets",
]
PAGES = [
    str(page.relative_to(ROOT))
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


@pytest.mark.parametrize("name", ["DGoWClassifier", "LabelGCNClassifier", "RGCNBertClassifier"])
def test_the_examples_in_methods_run(name):
    """pytest misses them, because a public class names the package as its module."""
    _, *methods = doctest.DocTestFinder().find(getattr(sk_textgraph, name), module=False)
    results = [doctest.DocTestRunner().run(method) for method in methods]
    assert sum(result.attempted for result in results) > 0
    assert not any(result.failed for result in results)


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


@pytest.mark.parametrize("layer", LAYERS[1:])
def test_layers_import_one_way(layer):
    nodes = [
        node
        for path in (ROOT / "sk_textgraph" / layer).rglob("*.py")
        for node in ast.walk(ast.parse(path.read_text("utf-8")))
    ]
    modules = [node.module for node in nodes if isinstance(node, ast.ImportFrom)]
    used = {name.split(".")[1] for name in modules if name.startswith("sk_textgraph.")}
    assert used
    assert used <= set(LAYERS[: LAYERS.index(layer) + 1])

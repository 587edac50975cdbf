"""The docs, the examples and the layers."""

import ast
import doctest
import re
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

import sk_textgraph
from sk_textgraph.datasets import load_docstrings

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


def imports(layer):
    """The modules that a layer imports, other than for its annotations."""
    todo = [ast.parse(path.read_bytes()) for path in (ROOT / "sk_textgraph" / layer).rglob("*.py")]
    for node in todo:
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)
        elif not (isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING"):
            todo.extend(ast.iter_child_nodes(node))


@pytest.mark.parametrize("layer", LAYERS)
def test_layers_import_one_way(layer):
    used = {name.split(".")[1] for name in imports(layer) if name.startswith("sk_textgraph.")}
    assert used or layer == LAYERS[0]
    assert used <= set(LAYERS[: LAYERS.index(layer) + 1])


@pytest.mark.parametrize("layer", LAYERS)
def test_only_the_network_imports_torch(layer):
    uses_torch = any(name.startswith(("torch", "skorch")) for name in imports(layer))
    assert uses_torch == (layer == "_network")

"""The rules of docs/architecture.md that a machine can check."""

import ast
from collections import Counter
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

import sk_textgraph
from sk_textgraph import DGoWClassifier, LinearDGoWClassifier

PACKAGE = Path(__file__).parents[1] / "sk_textgraph"
FOLDERS = [
    "_utils",
    "_saved",
    "_text",
    "_graph",
    "_data",
    "_trust",
    "_explanation",
    "_base",
    "_nn",
    "_linear",
    "_dgow",
    "_label_gcn",
    "_rgcn_bert",
    "_builder",
    "_vectorizer",
    "baselines",
    "analysis",
    "plotting",
    "datasets",
    "_report",
    "_labeling",
    "_cli",
]
MODULES = {
    ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts): path
    for path in PACKAGE.glob("*/**/*.py")
}


def imported_by(module):
    """Every import counts: those in functions, and those that only annotations need."""
    for node in ast.walk(ast.parse(MODULES[module].read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield node.module
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def imported_in(folder):
    modules = [module for module in MODULES if module.split(".")[1] == folder]
    return {name for module in modules for name in imported_by(module)}


def test_every_folder_has_its_place():
    assert {module.split(".")[1] for module in MODULES} == set(FOLDERS)


@pytest.mark.parametrize("folder", FOLDERS)
def test_imports_point_up_the_list(folder):
    used = {name.split(".")[1] for name in imported_in(folder) if name.startswith("sk_textgraph.")}
    public = {*sk_textgraph.__all__, "__version__"} if folder == "_cli" else set()
    assert used - public <= set(FOLDERS[: FOLDERS.index(folder) + 1])


def test_imports_form_no_cycle():
    graph = {module: set(imported_by(module)) & set(MODULES) for module in MODULES}
    assert len(list(TopologicalSorter(graph).static_order())) == len(MODULES)


@pytest.mark.parametrize(
    "folder", ["_utils", "_saved", "_text", "_graph", "_data", "_explanation", "_base", "_linear"]
)
def test_folders_that_know_nothing_of_torch(folder):
    names = imported_in(folder)
    assert not {name for name in names if name.startswith(("torch", "skorch", "sk_textgraph._nn"))}


@pytest.mark.parametrize("kind", [DGoWClassifier, LinearDGoWClassifier])
def test_a_classifier_has_few_base_classes_and_few_overridden_hooks(kind):
    ours = [each for each in kind.__mro__ if each.__module__.startswith("sk_textgraph.")]
    definitions = Counter(
        name
        for each in ours
        for name, value in vars(each).items()
        if callable(value) and name.startswith("_") and not name.endswith("__")
    )
    assert len(ours) <= 6
    assert sum(count > 1 for count in definitions.values()) <= 4

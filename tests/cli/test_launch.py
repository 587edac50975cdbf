"""Starting the command, and the lazy package that lets it start quickly."""

import json
import subprocess
import sys
from importlib import metadata
from pathlib import Path
from types import SimpleNamespace

import pytest

import sk_textgraph
from sk_textgraph._cli import launch
from sk_textgraph._cli.main import main


def test_help_imports_no_heavy_library():
    command = [sys.executable, "-X", "importtime", "-m", "sk_textgraph", "--help"]
    result = subprocess.run(command, capture_output=True, text=True, cwd=Path(__file__).parents[2])
    assert result.stdout.startswith("Usage: sk-textgraph")
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "click" in imported
    assert not imported & {"numpy", "sklearn", "pandas", "duckdb", "fastapi"}


def test_each_verb_has_an_example(run):
    for verb in main.commands:
        assert f"\n    sk-textgraph {verb} " in run(f"{verb} --help").stdout
    assert sk_textgraph.__version__ in run("--version").stdout


@pytest.mark.parametrize(
    ("origin", "requirement"),
    [
        ({"url": "file:///my%20clone"}, "'/my clone[cli]'"),
        (
            {"url": "https://example.org/a.git", "vcs_info": {"vcs": "git"}},
            "'sk-textgraph[cli] @ git+https://example.org/a.git'",
        ),
    ],
)
def test_without_the_extra_it_says_how_to_install_it(monkeypatch, origin, requirement):
    installed = SimpleNamespace(read_text=lambda name: json.dumps(origin))
    monkeypatch.setattr(metadata, "distribution", lambda name: installed)
    monkeypatch.setitem(sys.modules, "click", None)
    monkeypatch.delitem(sys.modules, "sk_textgraph._cli.main")
    with pytest.raises(SystemExit) as stop:
        launch.run()
    assert stop.value.code == f"Error: click is not installed. Run: pip install {requirement}"


def test_a_missing_reader_names_the_extra(run, saved, monkeypatch):
    monkeypatch.setitem(sys.modules, "duckdb", None)
    assert "[cli]" in run("predict m -", stdin="text\noil", code=1).stderr


def test_the_package_lists_and_finds_its_lazy_names():
    for name in [*sk_textgraph.__all__, "baselines", "_restore"]:
        assert name in dir(sk_textgraph)
        assert getattr(sk_textgraph, name).__name__.endswith(name)
    assert not hasattr(sk_textgraph, "Absent")

"""Refusing what cannot fit in memory, and running where nothing is compiled."""

import os
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import joblib
import psutil
import pytest
from corpora import X_NEW, X, y
from numpy.testing import assert_allclose

from sk_textgraph import DGoWClassifier, LinearDGoWClassifier
from sk_textgraph._utils import runtime as limits


@pytest.fixture(autouse=True)
def _eight_gigabytes(monkeypatch, tmp_path):
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(total=8e9))
    monkeypatch.setattr(limits, "_OWN_CGROUPS", tmp_path / "cgroup")
    monkeypatch.setattr(limits, "_CGROUP_ROOT", tmp_path)


CONTAINER = "this container or job is limited to 2.0 GB"
MACHINE = "this machine has 8.0 GB"


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({}, MACHINE),
        ({"cgroup": "0::/\n", "memory.max": "max\n"}, MACHINE),
        ({"cgroup": "0::/\n", "memory.max": "2000000000\n"}, CONTAINER),
        ({"cgroup": "0::/a/b", "a/b/memory.max": "max", "a/memory.max": "2000000000"}, CONTAINER),
        ({"cgroup": "0::/a", "b/memory.max": "2000000000"}, MACHINE),
        ({"cgroup": "4:memory:/a", "memory/memory.limit_in_bytes": "2000000000"}, CONTAINER),
        ({"cgroup": "5:cpu:/\n4:memory:/", "memory/memory.limit_in_bytes": str(2**63)}, MACHINE),
    ],
)
def test_the_lower_of_the_machines_memory_and_a_containers_limit_counts(files, expected, tmp_path):
    for name, content in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(content)
    limits.check_memory(1.9e9, "This", "Mend it.")
    with pytest.raises(MemoryError, match=expected):
        limits.check_memory(9e9, "This", "Mend it.")


def test_a_hidden_size_too_large_for_memory_is_refused(make_network):
    with pytest.raises(MemoryError, match=r"[Ll]ower hidden_size"):
        make_network(hidden_size=10**8).fit(X, y)


def test_a_text_too_long_for_the_networks_width_is_refused(monkeypatch):
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(total=1e8))
    model = DGoWClassifier(hidden_size=5000, sequence_model=None, random_state=0)
    with pytest.raises(MemoryError, match=r"The longest text.*Lower hidden_size"):
        model.fit([*X, "oil " * 2000], [*y, "energy"])


WITHOUT_JIT = """
import sys, joblib
from corpora import X_NEW, X, y
from sk_textgraph import LinearDGoWClassifier

model = LinearDGoWClassifier(random_state=0).fit(X[:30], y[:30])
model.explain(X_NEW[:2])
joblib.dump(model.predict_proba(X_NEW), sys.argv[1])
"""


def test_the_kernels_give_the_same_results_as_plain_python(tmp_path):
    subprocess.run(
        [sys.executable, "-W", "error::RuntimeWarning", "-c", WITHOUT_JIT, tmp_path / "out"],
        cwd=Path(__file__).parents[1],
        env={**os.environ, "NUMBA_DISABLE_JIT": "1"},
        check=True,
    )
    compiled = LinearDGoWClassifier(random_state=0).fit(X[:30], y[:30]).predict_proba(X_NEW)
    assert_allclose(joblib.load(tmp_path / "out"), compiled, atol=1e-3)

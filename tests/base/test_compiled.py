"""Forking beside a busy thread, and compiled code that outlives its source."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]

FORK = """
import os, signal, threading, time
from types import SimpleNamespace
import numpy as np
from sk_textgraph._text.tokenizer import tokenize
from sk_textgraph._linear.encoder import Encoder
from sk_textgraph._utils.compiled import before_compiling, compiled

parent, is_busy = os.getpid(), threading.Event()

def dawdle(result=None):
    if os.getpid() == parent:
        is_busy.set()
        time.sleep(0.3)
    return result

def fork_during(work):
    is_busy.clear()
    thread = threading.Thread(target=work)
    thread.start()
    assert is_busy.wait(60)
    if not os.fork():
        signal.alarm(60)
        work()
        # A lock that the forking thread still held would stop only another thread.
        (other := threading.Thread(target=work)).start()
        other.join()
        os._exit(0)
    assert os.wait()[1] == 0, work
    thread.join()

def loading():
    compiled(lambda: 1).load()

def compiling():
    compiled(lambda: slow())()

def tokenising():
    tokenize(["a"], lambda text: dawdle([text]))

def encoding():
    encoder = SimpleNamespace(encode=lambda texts: dawdle(np.ones((1, 2))))
    Encoder(encoder, None, "cpu")(["a"])

def caching():
    object.__new__(Encoder).probe

before_compiling(dawdle)
fork_during(loading)

from numba.extending import overload
def slow(): ...
overload(slow)(lambda: dawdle(lambda: 1))
fork_during(compiling)

fork_during(tokenising)
fork_during(encoding)

Encoder.probe.func = dawdle
fork_during(caching)
"""


@pytest.mark.skipif(sys.platform == "win32", reason="it cannot fork")
def test_a_child_that_is_forked_while_a_thread_holds_a_lock_does_not_hang():
    subprocess.run([sys.executable, "-c", FORK], cwd=ROOT, check=True)


KERNEL = """
from sk_textgraph._utils.compiled import compiled_exactly
from sk_textgraph.constant import TENS
from sk_textgraph.helper import units

@compiled_exactly
def kernel():
    return TENS + units()

print(kernel(), sum(kernel.load().stats.cache_hits.values()))
"""
HELPER = "from sk_textgraph._utils.compiled import inlined\n@inlined\ndef units(): return {}"


def test_a_kernel_is_compiled_again_when_only_what_it_uses_has_changed(tmp_path):
    package = tmp_path / "sk_textgraph"
    shutil.copytree(ROOT / "sk_textgraph" / "_utils", package / "_utils")
    (package / "__init__.py").touch()
    (package / "kernel.py").write_text(KERNEL)

    def result_and_cache_hits(tens, units):
        (package / "constant.py").write_text(f"TENS = {tens}")
        (package / "helper.py").write_text(HELPER.format(units))
        command = [sys.executable, "-B", "-m", "sk_textgraph.kernel"]
        env = {**os.environ, "NUMBA_CACHE_DIR": str(tmp_path / "cache")}
        return subprocess.check_output(command, cwd=tmp_path, env=env, text=True).split()

    assert result_and_cache_hits(10, 1) == ["11", "0"]
    assert result_and_cache_hits(10, 1) == ["11", "1"]
    assert result_and_cache_hits(10, 2) == ["12", "0"]
    assert result_and_cache_hits(20, 2) == ["22", "0"]

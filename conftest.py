"""What the tests and the docstring examples share."""

import sys
from functools import cache

import matplotlib
import pytest

matplotlib.use("agg")


@cache
def _can_download():
    from huggingface_hub import hf_hub_download

    from sk_textgraph import RGCNBertClassifier

    try:
        hf_hub_download(RGCNBertClassifier().encoder, "model.safetensors")
    except OSError:
        return False
    return True


def pytest_runtest_setup(item):
    needs = item.get_closest_marker("download") or item.name.endswith(".RGCNBertClassifier")
    if needs and not _can_download():
        pytest.skip("needs the default encoder, from the Hugging Face hub or its cache")


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    if pyplot := sys.modules.get("matplotlib.pyplot"):
        pyplot.close("all")

"""One pool of worker processes for all the tests that need one, since starting it is slow."""

from importlib import import_module

import pytest


def warm_up():
    """Import before the first task, or loky takes the imports for a leak and restarts."""
    import_module("sk_textgraph._rgcn_bert.model")
    import_module("transformers.models.bert.modeling_bert")


def on_processes(test):
    test = pytest.mark.usefixtures("_loky")(test)
    # As an error, this warning would hang the pool.
    test = pytest.mark.filterwarnings("ignore:A worker stopped")(test)
    return pytest.mark.xdist_group("loky")(test)

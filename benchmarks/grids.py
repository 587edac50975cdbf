"""What the benchmarks take from the scripts in ``examples/ablations``."""

import sys
from importlib import import_module

from benchmarks import ROOT

sys.path.append(str(ROOT / "examples" / "ablations"))  # they import their shared module by name
STOP_WORDS = import_module("paper_split").STOP_WORDS


def pretrained_vectors():
    return import_module("dgow_paper").InputEmbeddings()

"""Write the stored measurements into the docs. This measures nothing.

Usage: python benchmarks/report.py [tables] [plot] [picture]

A table stands between ``<!-- SCRIPT.py PART -->`` and ``<!-- end -->``, and is what that prints.
"""

import io
import re
from contextlib import redirect_stdout
from importlib import import_module
from itertools import product
from pathlib import Path

import compare
import numpy as np
from common import CORPORA, Store, run

from sk_textgraph import DGoWClassifier, plotting
from sk_textgraph.datasets import fetch_corpus

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "docs" / "results.md"]
IMAGES = ROOT / "docs" / "images"
BLOCK = re.compile(r"(<!-- (\w+)\.py (\w+) -->\n).*?(?=<!-- end -->)", re.DOTALL)
COLOURS = [
    "#0072B2",
    "#332288",
    "#56B4E9",
    "#999999",
    "#000000",
    "#E69F00",
    "#009E73",
    "#CC79A7",
    "#D55E00",
]

Store.measures = False


def printed(match):
    with redirect_stdout(io.StringIO()) as output:
        getattr(import_module(match[2]), match[3])()
    return f"{match[1]}\n{output.getvalue().strip()}\n\n"


def tables():
    for page in PAGES:
        page.write_text(BLOCK.sub(printed, page.read_text("utf-8")), "utf-8")


def plot():
    from matplotlib import pyplot

    figure, axes = pyplot.subplots(2, 4, figsize=(11, 6), layout="constrained")
    styles = zip([*compare.MODELS, *compare.SLOW_MODELS], COLOURS, "ohsv^DPX*", strict=True)
    handles = {}
    for (title, colour, marker), (name, ax) in product(
        styles, zip(CORPORA, axes.flat, strict=True)
    ):
        ax.set(title=name, xscale="log", xlim=(0.05, 20_000))
        if seconds := compare.figures(title, name, "fit_s"):
            point = np.mean(seconds), np.mean(compare.figures(title, name, "accuracy"))
            handles[title.replace("`", "")] = ax.scatter(*point, 60, color=colour, marker=marker)
            ax.margins(y=0.15)
    figure.supylabel("test accuracy, %")
    for ax in axes[1]:
        ax.set_xlabel("seconds to fit")
    figure.legend(handles.values(), handles, loc="outside lower center", ncols=3, frameon=False)
    figure.savefig(IMAGES / "accuracy_and_time.png", dpi=100)


def picture():
    corpus = fetch_corpus("mr")
    model = DGoWClassifier(random_state=0).fit(corpus.X_train, corpus.y_train)
    text = "A fine cast, but the film is too long and the jokes fall flat"
    plotting.WalkDisplay.from_estimator(model, text).figure_.savefig(IMAGES / "walk.png", dpi=90)


if __name__ == "__main__":
    run(tables, plot, picture)

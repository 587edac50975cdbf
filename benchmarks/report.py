"""Writing the stored results into the docs.

A table stands between ``<!-- SUBJECT.TABLE -->`` and ``<!-- end -->``, and is what that prints.
"""

import io
import re
import subprocess
import sys
from contextlib import redirect_stdout

from benchmarks import ROOT, tables
from benchmarks.store import stored_only
from benchmarks.tables import labeling
from sk_textgraph import DGoWClassifier, plotting
from sk_textgraph.datasets import fetch_corpus

PAGES = [
    page
    for page in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
    if "<!-- end -->" in page.read_text("utf-8")
]
IMAGES = ROOT / "docs" / "images"
BLOCK = re.compile(r"(<!-- (\w+\.\w+) -->\n).*?(?=<!-- end -->)", re.DOTALL)


def with_tables(text):
    def printed(match):
        _, (printer,) = tables.find(match[2])
        with stored_only(), redirect_stdout(io.StringIO()) as output:
            printer()
        return f"{match[1]}\n{output.getvalue().strip()}\n\n"

    return BLOCK.sub(printed, text)


def write_tables():
    for page in PAGES:
        page.write_text(with_tables(page.read_text("utf-8")), "utf-8")


def draw_pictures():
    _draw_learning_curves()
    _draw_walk()
    for script, target in ("hand_over.py", IMAGES / "hand_over.png"), ("pictures.py", IMAGES):
        subprocess.run([sys.executable, ROOT / "examples" / script, target], check=True)
    (IMAGES / "explanations.html").unlink()


def _draw_learning_curves():
    from matplotlib import pyplot

    figure, axes = pyplot.subplots(1, len(labeling.CORPORA), figsize=(9, 2.7), layout="constrained")
    for ax, name in zip(axes, labeling.CORPORA, strict=True):
        with stored_only():
            chosen, random = (labeling.mean_curve(name, how) for how in ("chosen", "random"))
        ax.plot(labeling.SIZES, chosen, color="#0072B2", label="chosen")
        ax.plot(labeling.SIZES, random, color="#666666", linestyle="--", label="random")
        ax.axhline(random[-1], color="#666666", linewidth=0.5)
        ax.set(title=name, xlabel="labels", xlim=(0, labeling.SIZES[-1]))
    axes[0].set_ylabel("test accuracy, %")
    axes[0].legend(loc="lower right")
    figure.savefig(IMAGES / "learning_curves.png", dpi=100)


def _draw_walk():
    corpus = fetch_corpus("mr")
    model = DGoWClassifier(random_state=0).fit(corpus.X_train, corpus.y_train)
    text = "A fine cast, but the film is too long and the jokes fall flat"
    display = plotting.WalkDisplay.from_estimator(model, text)
    display.figure_.savefig(IMAGES / "review.png", dpi=90)

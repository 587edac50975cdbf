"""Draw every plot, and write some explanations as HTML. Needs the plot extra.

Usage: python examples/pictures.py FOLDER [docstrings, or a name that fetch_corpus knows]
"""

import sys
from pathlib import Path

import numpy as np

from sk_textgraph import DGoWClassifier, LabelGCNClassifier, plotting
from sk_textgraph.datasets import fetch_corpus, load_docstrings

folder, name = Path(sys.argv[1]), [*sys.argv, "docstrings"][2]
corpus = load_docstrings() if name == "docstrings" else fetch_corpus(name)
X, y, X_test, y_test = corpus.X_train, corpus.y_train, corpus.X_test, corpus.y_test
dgow = DGoWClassifier(random_state=0).fit(X, y)
gcn = LabelGCNClassifier(validation_fraction=0.1, random_state=0).fit(X, y)

texts = [X_test[row] for row in np.random.default_rng(0).choice(len(X_test), 4, replace=False)]
explanations = dgow.explain(texts)
print(explanations)

displays = {
    "graph": plotting.ClassGraphDisplay.from_estimator(dgow, explanations[0].label),
    "walk": plotting.WalkDisplay.from_estimator(dgow, texts[0]),
    "similarity": plotting.ClassSimilarityDisplay.from_texts(X, y, min_df=2),
    "accuracy": plotting.ClassAccuracyDisplay.from_estimator(dgow, X_test, y_test, y_train=y),
    "embeddings": plotting.EmbeddingDisplay.from_estimator(gcn, X_test, y_test),
    "training": plotting.TrainingCurveDisplay.from_estimator(gcn),
}
folder.mkdir(parents=True, exist_ok=True)
for title, display in displays.items():
    display.figure_.savefig(folder / f"{title}.png")
head = '<!doctype html><meta charset="utf-8"><meta name="color-scheme" content="light dark">'
body = "".join(explanation.to_html() for explanation in explanations)
(folder / "explanations.html").write_text(head + body, "utf-8")

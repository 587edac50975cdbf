"""Train on real text, compare with a linear SVM, then save and reload the model.

Usage: python examples/demo.py [docstrings, or a name that fetch_corpus knows]
"""

import sys
import tempfile
import textwrap
import time
from pathlib import Path

import joblib
import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

from sk_textgraph import DGoWClassifier
from sk_textgraph.datasets import fetch_corpus, load_docstrings

name = sys.argv[1] if len(sys.argv) > 1 else "docstrings"
try:
    corpus = load_docstrings() if name == "docstrings" else fetch_corpus(name)
except (OSError, ValueError) as error:
    sys.exit(str(error))
print(corpus.DESCR)
print(f"{len(corpus.X_train)} training texts, {len(corpus.X_test)} test texts\n")

model = DGoWClassifier(random_state=0, verbose=1)
svm = make_pipeline(TfidfVectorizer(sublinear_tf=True), LinearSVC())
for title, estimator in ("DGoWClassifier", model), ("Word SVM", svm):
    started = time.perf_counter()
    estimator.fit(corpus.X_train, corpus.y_train)
    seconds = time.perf_counter() - started
    accuracy = estimator.score(corpus.X_test, corpus.y_test)
    print(f"{title:15} accuracy {accuracy:.1%}, fitted in {seconds:.1f} s")

rows = np.random.default_rng(0).choice(len(corpus.X_test), 5, replace=False)
texts = [corpus.X_test[row] for row in rows]
probabilities = model.predict_proba(texts)
print()
for text, label, p in zip(texts, corpus.y_test[rows], probabilities, strict=True):
    print(textwrap.shorten(text, 90))
    print(f"    predicted {model.classes_[p.argmax()]} ({p.max():.0%}); labelled {label}")

with tempfile.TemporaryDirectory() as folder:
    path = Path(folder, "model.joblib")
    joblib.dump(model, path)
    np.testing.assert_allclose(joblib.load(path).predict_proba(texts), probabilities)
    print(f"\nSaved ({path.stat().st_size / 1e6:.1f} MB) and reloaded: the same probabilities.")

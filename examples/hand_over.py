"""Plot accuracy against the share of texts answered, when the rest go to a person.

Usage: python examples/hand_over.py [PICTURE.png]
"""

import sys

import numpy as np
from matplotlib import pyplot

from sk_textgraph import LinearDGoWClassifier
from sk_textgraph.datasets import load_docstrings

corpus = load_docstrings()
# One class is kept from the model, so that some test texts belong nowhere.
known = corpus.y_train != "stats"
model = LinearDGoWClassifier(random_state=0)
model.fit(np.array(corpus.X_train, dtype=object)[known], corpus.y_train[known])
is_right = model.predict(corpus.X_test) == corpus.y_test
rankings = {
    "score_samples": model.score_samples(corpus.X_test),
    "highest probability": model.predict_proba(corpus.X_test).max(axis=1),
}

figure, ax = pyplot.subplots(figsize=(6, 3.5), layout="constrained")
n_answered = np.arange(1, len(is_right) + 1)
for name, scores in rankings.items():
    accuracy = np.cumsum(is_right[np.argsort(-scores)]) / n_answered
    ax.plot(100 * n_answered / len(is_right), 100 * accuracy, label=name)
    print(f"{name}: {accuracy[len(accuracy) // 2]:.1%} right on half, {accuracy[-1]:.1%} on all")
ax.set(xlabel="texts answered, %", ylabel="accuracy on those, %")
ax.legend(title="surest first, by")
figure.savefig([*sys.argv[1:], "hand_over.png"][0], dpi=100)

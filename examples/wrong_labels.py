"""Find mislabelled texts with cleanlab, from the probabilities of one fit. Needs cleanlab.

Usage: python examples/wrong_labels.py
"""

import textwrap

import numpy as np
from cleanlab.filter import find_label_issues

from sk_textgraph import LinearDGoWClassifier
from sk_textgraph.datasets import load_docstrings

corpus = load_docstrings()
classes, labels = np.unique(corpus.y_train, return_inverse=True)  # cleanlab wants class indices
spoiled = np.random.default_rng(0).choice(len(labels), 40, replace=False)
labels[spoiled] = (labels[spoiled] + 1) % len(classes)

probabilities = LinearDGoWClassifier(random_state=0).fit_predict_proba(corpus.X_train, labels)
suspects = find_label_issues(
    labels, probabilities, return_indices_ranked_by="self_confidence", n_jobs=1
)

n_found = np.isin(spoiled, suspects).sum()
print(f"cleanlab suspects {len(suspects)} rows, which hold {n_found} of the 40 that were spoiled.")
for row in suspects[:5]:
    print(textwrap.shorten(corpus.X_train[row], 90))
    print(f"    labelled {classes[labels[row]]}; probably {classes[probabilities[row].argmax()]}")

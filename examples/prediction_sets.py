"""Get from MAPIE a set of classes that holds the right one 95% of the time. Needs MAPIE.

Usage: python examples/prediction_sets.py
"""

import numpy as np
from mapie.classification import SplitConformalClassifier
from sklearn.model_selection import train_test_split

from sk_textgraph import LinearDGoWClassifier
from sk_textgraph.datasets import load_docstrings

corpus = load_docstrings()
# The guarantee needs labelled texts that the model has not seen.
X_train, X_held, y_train, y_held = train_test_split(
    corpus.X_train, corpus.y_train, stratify=corpus.y_train, random_state=0
)
model = LinearDGoWClassifier(random_state=0).fit(X_train, y_train)

# MAPIE wants a matrix, and one column of texts will do.
X_held, X_test = (np.array(texts, dtype=object)[:, None] for texts in (X_held, corpus.X_test))
conformal = SplitConformalClassifier(model, confidence_level=0.95, prefit=True)
conformal.conformalize(X_held, y_held)
sets = conformal.predict_set(X_test)[1][:, :, 0]  # a row a text, and a column a class

is_covered = sets[np.arange(len(sets)), np.searchsorted(model.classes_, corpus.y_test)]
print(f"{is_covered.mean():.1%} of the sets hold the right class.")
print(f"A set has {sets.sum(axis=1).mean():.2f} classes on average.")
print("The largest:", model.classes_[sets[sets.sum(axis=1).argmax()]].tolist())

"""What the ablations share: a grid search on a corpus's own split into training and test texts.

That is how the papers compare variants. To choose settings, use cross-validation instead.
"""

import sys

import numpy as np
from sklearn.model_selection import GridSearchCV, PredefinedSplit
from sklearn.pipeline import Pipeline

from sk_textgraph.datasets import fetch_corpus

# The words of NLTK's English stop list that have no apostrophe.
STOP_WORDS = """
a about above after again against ain all am an and any are aren as at be because been before
being below between both but by can couldn d did didn do does doesn doing don down during each
few for from further had hadn has hasn have haven having he her here hers herself him himself
his how i if in into is isn it its itself just ll m ma me mightn more most mustn my myself needn
no nor not now o of off on once only or other our ours ourselves out over own re s same shan she
should shouldn so some such t than that the their theirs them themselves then there these they
this those through to too under until up ve very was wasn we were weren what when where which
while who whom why will with won wouldn y you your yours yourself yourselves
""".split()  # noqa: SIM905


def search(builder, classifier, grid, corpus, scoring=None, **fit_params):
    """Return the test accuracy, in %, of each candidate in the grid."""
    X, y = [*corpus.X_train, *corpus.X_test], np.append(corpus.y_train, corpus.y_test)
    split = PredefinedSplit([-1] * len(corpus.X_train) + [0] * len(corpus.X_test))
    pipeline = Pipeline([("graph", builder), ("clf", classifier)])
    grid = GridSearchCV(pipeline, grid, scoring=scoring, cv=split, refit=False, error_score="raise")
    results = grid.fit(X, y, **fit_params).cv_results_
    names = map(describe, results["params"])
    return dict(zip(names, 100 * results["mean_test_score"], strict=True))


def describe(params):
    named = {key.split("__")[1]: value for key, value in params.items()}
    for incidental in "word_vectors", "n_layers":  # these only come along with another change
        named.pop(incidental, None)
    return ", ".join(f"{name}={value!r}" for name, value in named.items()) or "unchanged"


def main(ablate):
    for name in sys.argv[1:] or ["r8", "ohsumed", "mr"]:
        for candidate, accuracy in ablate(name, fetch_corpus(name)).items():
            print(f"{name:10}{accuracy:6.2f}  {candidate}")

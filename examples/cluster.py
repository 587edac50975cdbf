"""Fit, search and predict on a Dask cluster. Needs the dask extra.

Usage: python examples/cluster.py [a scheduler's address; by default, two local workers]
"""

import sys

import joblib
from distributed import Client
from sklearn.model_selection import GridSearchCV

from sk_textgraph import DGoWClassifier
from sk_textgraph.datasets import load_docstrings


def search(client):
    corpus = load_docstrings()
    X, y = corpus.X_train[::3], corpus.y_train[::3]
    print(f"{len(client.nthreads())} workers")
    with joblib.parallel_config(backend="dask"):
        model = DGoWClassifier(random_state=0).fit(X, y)  # a fold is a task
        print(f"accuracy {model.score(corpus.X_test, corpus.y_test):.1%}")
        # Here a whole fit is a task, so it need not be split again.
        grid = GridSearchCV(DGoWClassifier(n_jobs=1), {"window": [2, 3]}, cv=2, n_jobs=-1)
        print("best:", grid.fit(X, y).best_params_)


if __name__ == "__main__":
    local = {"n_workers": 2, "threads_per_worker": 1}
    with Client(sys.argv[1]) if len(sys.argv) > 1 else Client(**local) as client:
        search(client)

"""From a folder of Parquet files to a saved model, on a Dask cluster. Needs the dask extra.

Usage: python examples/from_parquet.py FOLDER MODEL_FILE [a scheduler's address]

The files need the columns "text" and "label". With no address, it starts two local workers.
"""

import sys

import dask.dataframe as dd
import joblib
from distributed import Client

from sk_textgraph import DGoWClassifier


def train(folder, path):
    frame = dd.read_parquet(folder, columns=["text", "label"])
    training, test = frame.random_split([0.95, 0.05], random_state=0)
    model = DGoWClassifier(random_state=0, verbose=1).fit(training["text"], training["label"])
    print(f"accuracy {model.score(test['text'], test['label']):.1%}")

    # Nothing is predicted until a result is asked for.
    answers = test.assign(predicted=model.predict(test["text"]))
    print(answers["predicted"].value_counts().compute().to_string())
    joblib.dump(model, path)  # it loads and predicts without Dask


if __name__ == "__main__":
    folder, path, *address = sys.argv[1:]
    local = {"n_workers": 2, "threads_per_worker": 1, "memory_limit": "2GB"}
    with Client(*address) if address else Client(**local):
        train(folder, path)

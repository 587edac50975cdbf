"""Freeze models in the current format: ``PYTHONPATH=tests python tests/saved/freeze.py``.

``format_N`` gets a file for each estimator, which holds the model and its output. Its ``cases``
folder gets a model for each thing that a file can hold, saved as a user would save it, and beside
it a record of its inputs and outputs. A file that exists is never written again.
"""

import copy
import datetime
import pickle
from collections.abc import Callable
from functools import partial
from itertools import combinations
from pathlib import Path
from typing import Any, NamedTuple

import dask.dataframe as dd
import joblib
import numpy as np
import pandas as pd
import scipy.sparse as sp
import tiny_encoder
import torch
from corpora import FILLER, TOPICS, VECTORS, WORDS, X_NEW, X, y
from estimators import ESTIMATORS, outputs
from frozen import (
    PATH_PRECISION,
    PRECISIONS,
    add_batch,
    answers,
    as_input,
    predictions,
    record_path,
    save_model,
)
from sklearn.preprocessing import MultiLabelBinarizer
from torch_geometric.nn import GraphConv
from toy_encoder import ToyEncoder

from sk_textgraph import DGoWClassifier, LinearDGoWClassifier

FORMAT = LinearDGoWClassifier().__getstate__()["format_version"]
FOLDER = Path(__file__).parent / f"format_{FORMAT}"
TEXTS = [*X_NEW[:8], "", "Oils and soups"]
KINDS = {
    "default": partial(DGoWClassifier, random_state=0),
    "linear": partial(LinearDGoWClassifier, random_state=0),
}
# One for each class of estimator.
SKOPS_ESTIMATORS = [name for name in ESTIMATORS if not name.endswith("_paper")]
SKOPS_CASES = ["default", "default_table", "linear_tags_frame", "default_compressed"]
KEYWORDS = {topic: words[:2] for topic, words in TOPICS.items()}
PARENTS = {"energy": "goods", "food": "goods", "sport": "leisure"}
OWN_LAYERS = {"gnn": GraphConv, "sequence_model": torch.nn.GRU, "hidden_size": 8}
UNLABELED_WORDS = {"energy": "diesel", "food": "noodle", "sport": "keeper"}


class Case(NamedTuple):
    model: Any
    X: Any  # what the model is asked about
    batch: dict | None = None  # what it learns next


def mixed_texts(n, seed):
    """Return texts that stray from their topic, so that no probability is near 0 or 1.

    The classes differ in size, so that an empty text has no tie. A word after "not" is of another
    topic, which gives the network something to learn.
    """
    rng = np.random.default_rng(seed)
    topics = list(TOPICS)
    labels = rng.choice(topics, n, p=[0.45, 0.33, 0.22]).tolist()
    texts = []
    for label in labels:
        sources = [label if rng.random() < 0.8 else rng.choice(topics) for _ in range(3)]
        parts = [rng.choice(TOPICS[topic]) for topic in sources]
        parts += list(rng.choice(FILLER, rng.integers(2, 6)))
        if rng.random() < 0.4:
            other = rng.choice([topic for topic in topics if topic != label])
            parts.append(f"not {rng.choice(TOPICS[other])}")
        texts.append(" ".join(rng.permutation(parts)))
    return texts, labels


def tagged_texts(n, seed):
    """Return texts with none, one or two tags."""
    firsts, first_labels = mixed_texts(n, seed)
    seconds, second_labels = mixed_texts(n, seed + 100)
    texts, tags = list(firsts), [[label] for label in first_labels]
    for row in range(0, n, 3):
        texts[row] += f" {seconds[row]}"
        tags[row] = sorted({first_labels[row], second_labels[row]})
    for row in range(1, n, 10):
        texts[row] = " ".join(word for word in texts[row].split() if word in FILLER)
        tags[row] = []
    return texts, tags


def table(n, seed):
    """Return the columns of a table that has every kind of cell, and its labels."""
    rng = np.random.default_rng(seed)
    texts, labels = mixed_texts(n, seed)
    codes = np.unique(labels, return_inverse=True)[1]
    start = datetime.datetime(2020, 1, 1)
    hours = 2000 * codes + rng.integers(0, 6000, n)
    columns = {
        "title": [" ".join(text.split()[:5]) for text in texts],
        "body": texts,
        "shop": [["north", "south", "east", "west"][i] for i in codes + rng.integers(0, 2, n)],
        "price": (20 * codes + rng.uniform(0, 60, n)).round(1).tolist(),
        "paid": (rng.random(n) < 0.25 + 0.25 * codes).tolist(),
        "sent": [start + datetime.timedelta(hours=int(each)) for each in hours],
        "order_id": list(range(1000 * seed, 1000 * seed + n)),
        "notes": [None] * n,
    }
    for row, name in enumerate(["title", "body", "shop", "price", "paid", "sent"]):
        for missing in range(row, n, 17):
            columns[name][missing] = None
    for stray in range(6, n, 29):
        columns["price"][stray] = "?"
        columns["sent"][stray] = "tbd"
    return columns, labels


def formatted_table(n, seed):
    """Return the columns of a table whose cells are strings in a local form, and its labels."""
    rng = np.random.default_rng(seed)
    texts, labels = mixed_texts(n, seed)
    codes = np.unique(labels, return_inverse=True)[1]

    def draw(step, spread):
        return (step * codes + rng.integers(0, spread, n)).tolist()

    start = datetime.date(2024, 1, 1)
    columns = {
        "body": texts,
        "price": [f"{1 + each // 1000}.{each % 1000:03},50 €" for each in draw(900, 3000)],
        "weight": [f"{each}.5 kg" for each in draw(10, 40)],
        "sent": [f"{start + datetime.timedelta(days=each):%d/%m/%Y}" for each in draw(60, 200)],
        "opened": [f"{each // 60:02}:{each % 60:02}" for each in draw(240, 900)],
        "floor": draw(3, 12),
    }
    for row in range(5, n, 20):
        columns["weight"][row] = "unknown"
    return columns, labels


def paired_texts(n_each, seed):
    """Return texts of 210 classes, each named for two words. So few words keep the files small."""
    rng = np.random.default_rng(seed)
    pairs = n_each * list(combinations(WORDS[:21], 2))
    texts = [" ".join(rng.permutation([*pair, *rng.choice(WORDS[21:], 2)])) for pair in pairs]
    return texts, ["/".join(pair) for pair in pairs]


TRAIN = mixed_texts(150, seed=0)
PROBES = [*mixed_texts(8, seed=1)[0], "", "Oils and soups", "zzz qqq", "Crude, not GARLIC! 好"]
TAGGED = tagged_texts(150, seed=0)


def next_batch(tags=False):
    """Return a batch that brings new words and a new class."""
    texts, labels = tagged_texts(60, seed=2) if tags else mixed_texts(60, seed=2)
    texts += [f"{word} violin and piano {FILLER[i]}" for i, word in enumerate(FILLER[:2:-1])]
    labels += [["music"] if tags else "music"] * (len(texts) - len(labels))
    return {"X": texts, "y": labels}


def differ(model, other, X):
    """Return whether two models are much further apart than the tests' tolerance."""
    first, second = (each.decision_function(as_input(X)) for each in (model, other))
    return np.abs(first - second).max() > 0.01


def fit(make, X, y, **more_data):
    """Return a fitted model, whose network, if it has one, changes its scores."""
    model = make().fit(as_input(X), as_input(y), **more_data)
    if isinstance(model, DGoWClassifier):
        assert model.history_
        if model.random_state is not None:
            untrained = make(learning_rate=1e-9).fit(as_input(X), as_input(y), **more_data)
            assert differ(model, untrained, X)
    return model


def as_shipped(kind):
    model = fit(kind, *TRAIN)
    assert model.get_params() == kind().get_params()
    return Case(model, PROBES)


def two_classes(make):
    texts, labels = TRAIN
    model = fit(make, texts, [int(label == "energy") for label in labels])
    assert model.decision_function(PROBES).ndim == 1
    return Case(model, PROBES)


def of_table(make):
    model = fit(make, *table(120, seed=0))
    kinds = ["text", "text", "category", "number", "boolean", "date", "identifier", "empty"]
    assert list(model.column_kinds_.values()) == kinds
    rows = table(10, seed=1)[0]
    rows["shop"][8] = "unseen"
    rows["price"][9] = 1e6
    words = {word for why in model.explain(as_input(rows)) for word in why.words}
    assert {"price missing", "price: ?", "sent: tbd"} <= words, words
    return Case(model, rows, dict(zip("Xy", table(60, seed=2), strict=True)))


def of_tags(make, form):
    texts, tags = TAGGED
    matrix = MultiLabelBinarizer().fit_transform(tags)
    y, answer_type = {
        "lists": (tags, list),
        "matrix": (matrix, np.ndarray),
        "sparse": (sp.csr_matrix(matrix), sp.csr_matrix),
        "frame": (dict(zip(TOPICS, matrix.T, strict=True)), pd.DataFrame),
    }[form]
    model = fit(make, texts, y)
    assert len(model.thresholds_) == len(TOPICS)
    assert isinstance(model.predict(PROBES), answer_type)
    return Case(model, [*PROBES, *tagged_texts(4, seed=1)[0]])


def with_encoder(make):
    model = fit(partial(make, encoder=ToyEncoder()), *TRAIN)
    assert max(abs(why.encoder_score) for why in model.explain(PROBES)) > 0.01
    return Case(model, PROBES)


def with_unlabeled(make):
    texts, labels = mixed_texts(300, seed=3)
    for row in range(0, len(texts), 3):
        texts[row] += f" {UNLABELED_WORDS[labels[row]]}"
    model = fit(make, TRAIN[0][:60], TRAIN[1][:60], X_unlabeled=texts)
    probes = [*PROBES, *(f"the {word} today" for word in UNLABELED_WORDS.values())]
    assert model.n_unlabeled_ > 0
    assert model.unlabeled_weight_ > 0
    assert all(why.learned_from for why in model.explain(probes[-3:]))
    return Case(model, probes)


def with_repeats(make, tags):
    """Canned texts have labels that their words do not suggest, so only a repeat is a sure case."""
    texts, labels = TAGGED if tags else TRAIN
    rng = np.random.default_rng(0)
    canned = [" ".join(rng.choice(WORDS, 16)) for _ in range(30)]
    model = fit(make, texts + 3 * canned, labels + 3 * labels[: len(canned)])
    forgetful = copy.deepcopy(model)
    vars(forgetful).update(_state={**model._state, "repeats": None}, _cache={})
    assert all(differ(model, forgetful, [text]) for text in canned[:4])
    assert not differ(model, forgetful, PROBES)
    return Case(model, [*PROBES, *canned[:4], f"{canned[4]} today"], next_batch(tags))


def in_batches(make, tags):
    texts, labels = TAGGED if tags else TRAIN
    model = make().partial_fit(texts[:90], labels[:90])
    before = copy.deepcopy(model)
    model.partial_fit(texts[90:], labels[90:])
    assert differ(model, before, PROBES)
    assert getattr(model, "history_", True)
    return Case(model, [*PROBES, "a violin"], next_batch(tags))


def on_dask(make):
    frame = dd.from_pandas(pd.DataFrame({"text": TRAIN[0], "label": TRAIN[1]}), npartitions=3)
    model = make().fit(frame["text"], frame["label"])
    assert differ(model, make().fit(*TRAIN), PROBES), "the texts were gathered"
    assert getattr(model, "history_", True)
    return Case(model, PROBES, next_batch())


def compressed(make):
    whole = fit(make, *TRAIN)
    lossless = len(pickle.dumps(whole.compress(10**9)))
    model = whole.compress(int(0.6 * lossless))
    assert len(pickle.dumps(model)) <= 0.6 * lossless
    assert not np.array_equal(model.predict_proba(PROBES), whole.predict_proba(PROBES))
    assert model.score(*TRAIN) > 0.8
    return Case(model, PROBES)


def with_settings(learns_on=False, **settings):
    model = fit(partial(KINDS["default"], **settings), *TRAIN)
    assert differ(model, KINDS["default"]().fit(*TRAIN), PROBES)
    return Case(model, PROBES, next_batch() if learns_on else None)


def auto_as_gcn(learns_on=False, **settings):
    case = with_settings(learns_on, **settings)
    assert case.model.gnn == "auto"
    assert not differ(case.model, KINDS["default"](gnn="gcn", **settings).fit(*TRAIN), PROBES)
    return case


def of_short_texts(make):
    texts, labels = mixed_texts(1200, seed=0)
    texts[1] += " garlicky"  # a subword counts only if two words have it
    model = fit(make, texts, labels)
    assert max(np.ptp(why.edges, axis=1).max() for why in model.explain(texts[:5])) == 3
    assert model.is_confident(PROBES, PRECISIONS).any()
    return Case(model, [*PROBES, "garlics", "zzar"], next_batch())


def with_shortlists(make, tags):
    def labelled(n_each, seed):
        texts, labels = paired_texts(n_each, seed)
        return texts, [[each, each.partition("/")[0]] for each in labels] if tags else labels

    model = fit(make, *labelled(3, seed=0))
    # The classes that are off a text's shortlist tie.
    assert len(np.unique(model.predict_proba(PROBES[:1]))) < len(model.classes_) / 2
    texts, labels = labelled(1, seed=1)
    return Case(model, [*texts[::50], "", "zzz qqq"], {"X": texts[::3], "y": labels[::3]})


def with_hierarchy(make):
    model = fit(partial(make, hierarchy=PARENTS), *mixed_texts(400, seed=0))
    texts = ["", *mixed_texts(100, seed=1)[0]]
    by_depth = dict(zip(map(len, model.predict_path(texts, PATH_PRECISION)), texts, strict=True))
    assert by_depth.keys() == {0, 1, 2}
    probes = [*PROBES, *by_depth.values()]
    return Case(model, probes, dict(zip("Xy", mixed_texts(60, seed=2), strict=True)))


def with_keywords(make, has_labels):
    """Beside labels, one class has only its keywords."""
    texts, labels = TRAIN
    if has_labels:
        model = make(class_keywords=KEYWORDS | {"music": ["violin"]})
        model.fit([*texts[:40], "violin and oil"], [*labels[:40], "energy"])
    else:
        model = make(class_keywords=KEYWORDS).fit(texts)
    assert model.keyword_weight_ > 0
    return Case(model, [*PROBES, "a violin"])


def with_hidden_words(make):
    """The next batch has one of the hidden words again, which reveals it."""
    texts, labels = mixed_texts(220, seed=0)
    secrets = ["xylophone", "quizzical", "jukebox"]
    for row, secret in enumerate(secrets):
        texts[row] += f" {secret}"
    model = fit(make, texts, labels)
    assert not any(secret.encode() in pickle.dumps(model) for secret in secrets)
    assert differ(model, make().fit(*mixed_texts(220, seed=0)), secrets)
    batch = next_batch()
    batch["X"][0] += f" {secrets[0]}"
    return Case(model, [*PROBES, *secrets], batch)


def of_formatted_table(make):
    model = fit(make, *formatted_table(120, seed=0))
    kinds = ["text", "number", "number", "date", "time", "number"]
    assert list(model.column_kinds_.values()) == kinds, model.column_kinds_
    rows = formatted_table(10, seed=1)[0]
    rows["sent"][0] = "03/04/2024"  # only the saved form says which is the month
    return Case(model, rows, dict(zip("Xy", formatted_table(60, seed=2), strict=True)))


def published_with_own_layers():
    return Case(ESTIMATORS["dgow_paper"](**OWN_LAYERS).fit(*TRAIN), PROBES)


def cases_since_format_3() -> dict[str, Callable[[], Case]]:
    found = {
        "own_layers": partial(with_settings, learns_on=True, **OWN_LAYERS),
        "published_own_layers": published_with_own_layers,
    }
    for kind, make in KINDS.items():
        found |= {
            f"{kind}_short_texts": partial(of_short_texts, make),
            f"{kind}_shortlists": partial(with_shortlists, make, tags=False),
            f"{kind}_shortlists_tags": partial(with_shortlists, make, tags=True),
            f"{kind}_hierarchy": partial(with_hierarchy, make),
            f"{kind}_hidden_words": partial(with_hidden_words, make),
            f"{kind}_table_formats": partial(of_formatted_table, make),
        }
    for kind, make in (KINDS | {"label_gcn": ESTIMATORS["label_gcn"]}).items():
        found[f"{kind}_keywords"] = partial(with_keywords, make, has_labels=True)
        found[f"{kind}_keywords_alone"] = partial(with_keywords, make, has_labels=False)
    return found


def fit_estimator(name):
    model = ESTIMATORS[name]().fit([*X, "oils oiled", "soups"], [*y, "energy", "food"])
    # The encoder's weights are in the file, and the path of its folder should not be.
    return model.set_params(encoder="tiny") if "bert" in name else model


def of_estimator(name):
    return Case(fit_estimator(name), TEXTS)


def cases() -> dict[str, Callable[[], Case]]:
    found = {
        "default": partial(as_shipped, DGoWClassifier),
        "linear": partial(as_shipped, LinearDGoWClassifier),
        "gcn": partial(with_settings, learns_on=True, gnn="gcn"),
        "gcn_compressed": partial(compressed, partial(KINDS["default"], gnn="gcn")),
        "negative_sampling": partial(with_settings, learns_on=True, loss="negative_sampling"),
        "word_vectors": partial(with_settings, word_vectors=VECTORS),
        "mlp_aggregator": partial(with_settings, aggregator="mlp"),
    }
    if FORMAT == 2:  # in which "auto" meant a GCN with these settings
        found["auto_without_edges"] = partial(auto_as_gcn, learns_on=True, use_edges=False)
        found["auto_two_layers"] = partial(auto_as_gcn, n_layers=2)
    if FORMAT >= 3:
        found |= cases_since_format_3()
    for kind, make in KINDS.items():
        found |= {
            f"{kind}_two_classes": partial(two_classes, make),
            f"{kind}_table": partial(of_table, make),
            f"{kind}_encoder": partial(with_encoder, make),
            f"{kind}_unlabeled": partial(with_unlabeled, make),
            f"{kind}_repeats": partial(with_repeats, make, tags=False),
            f"{kind}_repeats_tags": partial(with_repeats, make, tags=True),
            f"{kind}_batches": partial(in_batches, make, tags=False),
            f"{kind}_batches_tags": partial(in_batches, make, tags=True),
            f"{kind}_dask": partial(on_dask, make),
            f"{kind}_compressed": partial(compressed, make),
        }
        for form in "lists", "matrix", "frame":
            found[f"{kind}_tags_{form}"] = partial(of_tags, make, form)
    found["linear_tags_sparse"] = partial(of_tags, KINDS["linear"], "sparse")
    return found | {f"skops_{name}": partial(of_estimator, name) for name in SKOPS_ESTIMATORS}


def freeze_case(name, make_case):
    suffixes = [".skops"] if name.startswith("skops_") else [".joblib"]
    suffixes += [".skops"] * (name in SKOPS_CASES)
    paths = [FOLDER / "cases" / f"{name}{suffix}" for suffix in suffixes]
    if any(path.exists() for path in [*paths, record_path(paths[0])]):
        return
    model, probes, batch = make_case()
    record = {
        "trusted": [f"{type(model).__module__}.{type(model).__name__}"],
        "X": probes,
        "answers": answers(model, probes),
    }
    if batch is not None:
        grown = add_batch(copy.deepcopy(model), batch)
        record |= {"batch": batch, "after_batch": predictions(grown, probes)}
    for path in paths:
        save_model(model, path)
    joblib.dump(record, record_path(paths[0]), compress=9)
    print(name, flush=True)


def main():
    tiny_encoder.write()
    (FOLDER / "cases").mkdir(parents=True, exist_ok=True)
    for name in ESTIMATORS:
        if not (path := FOLDER / f"{name}.joblib").exists():
            model = fit_estimator(name)
            saved = {"model": model, "texts": TEXTS, "expected": outputs(model, TEXTS)}
            joblib.dump(saved, path, compress=9)
    for name, make_case in cases().items():
        freeze_case(name, make_case)


if __name__ == "__main__":
    main()

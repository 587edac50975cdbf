"""One run of the published DGoW-GNN at its full width, as it is or with one thing changed."""

from contextlib import nullcontext
from unittest import mock

import numpy as np

from benchmarks.grids import STOP_WORDS, pretrained_vectors
from benchmarks.measuring import measure_on_one_thread
from benchmarks.store import Store
from sk_textgraph import DGoWClassifier

LAYERS = {"r8": 3, "r52": 3, "ohsumed": 3, "mr": 2, "20ng": 2, "bbc": 4, "imdb": 2}
ABLATIONS = {
    "window=5": {"window": 5},
    "window=10": {"window": 10},
    "window=15": {"window": 15},
    "node_features='vectors'": {"node_features": "vectors"},
    "gnn='gat'": {"gnn": "gat"},
    "aggregator='mlp'": {"aggregator": "mlp"},
    "aggregator='prod'": {"aggregator": "prod"},
    "sequence_model=None": {"sequence_model": None},
    "gnn=None": {"gnn": None, "n_layers": 2},
}
DEPARTURES = {
    "one node for a word in all the classes that lack it": {},
    "negatives drawn each epoch": {},
    "batches of like length": {},
    "words in two texts, and not words seen twice": {"min_df": 2},
    "the authors' stopping": {"stopping": "decline"},
    "Glorot weights and zero biases": {},
    "the authors' dense Adam": {},
}

store = Store("dgow_gnn")


def patch_for(change):
    """Change one of the choices that no parameter reaches."""
    import torch

    from sk_textgraph._dgow.published import model, pairs
    from sk_textgraph._dgow.published.features import OneHotGraphs
    from sk_textgraph._nn.adam import LazyAdam

    class Redrawn(pairs.Pairs):
        def shuffled(self, n_batches, rng):
            self.others[:] = self.draw(self.y, self.y.max() + 1, "frequency", rng).others
            return super().shuffled(n_batches, rng)

    class EveryAbsent(OneHotGraphs):
        def with_absent(self, tokens, classes):
            rows = np.tile(np.arange(len(tokens)), self.n_classes)
            everywhere = np.repeat(np.arange(self.n_classes), len(tokens))
            return super().with_absent(tokens.take(rows), everywhere)

    class ByLength(pairs.Pairs):
        def epochs(self, texts, *args):
            vars(self)["lengths"] = texts.lengths
            return super().epochs(texts, *args)

        def shuffled(self, n_batches, rng):
            order = np.argsort(self.lengths * rng.uniform(0.95, 1.05, len(self.y)))
            batches = [np.append(b, b + len(self.y)) for b in np.array_split(order, n_batches)]
            return [batches[i] for i in rng.permutation(n_batches)]

    shared, redrawn, by_length, _, _, glorot, dense = DEPARTURES
    patches = {
        shared: mock.patch.object(OneHotGraphs, "with_absent", lambda graphs, *_: graphs),
        redrawn: mock.patch.multiple(model, Pairs=Redrawn, OneHotGraphs=EveryAbsent),
        by_length: mock.patch.object(model, "Pairs", ByLength),
        glorot: mock.patch.object(model, "draw_first_weights"),
        dense: mock.patch.object(LazyAdam, "step", torch.optim.Adam.step),
    }
    return patches.get(change, nullcontext())


def published(name, **params):
    model = DGoWClassifier.from_paper(n_layers=LAYERS[name], random_state=0)
    model.set_params(stop_words=None if name == "mr" else STOP_WORDS, **params)
    return model.set_params(mixed_precision=model.sequence_model == "bilstm")


def measure(name, change, seed):
    model = published(
        name, random_state=seed, verbose=1, **(ABLATIONS | DEPARTURES).get(change, {})
    )
    if model.node_features == "vectors":
        model.set_params(word_vectors=pretrained_vectors())
    with patch_for(change):
        result = measure_on_one_thread(name, model)
    checks = [check for row in model.history_ for check in row["checks"]]
    accuracies = [round(100 * check["valid_acc"], 2) for check in checks]
    return {**result, "steps": checks[-1]["step"], "validation": accuracies}


def result(name, change="unchanged", seed=0):
    return store.get(f"{name}/{change}/{seed}", measure, name, change, seed)

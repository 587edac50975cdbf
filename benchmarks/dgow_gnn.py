"""One run of the published DGoW-GNN at its full width, as it is or with one thing changed."""

from contextlib import ExitStack, contextmanager
from dataclasses import replace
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
# Where the GNN's biases drown the nodes' vectors, bfloat16 cannot tell those apart.
SINGLE = {"mixed_precision": False}
DEPARTURES = {
    "the authors' first vectors": {},
    "the authors' biases in the GNN": SINGLE,
    "the authors' Adam": {},
    "no averaging": {"average": False},
    "the authors' stopping": {"stopping": "decline"},
    "all five": {"average": False, "stopping": "decline", **SINGLE},
    "one node for a word in all the classes that lack it": {},
    "negatives drawn each epoch": {},
    "batches of like length": {},
    "words in two texts, and not words seen twice": {"min_df": 2},
    "Glorot weights and zero biases": {},
}
GLOROT_BOUND = 0.0078  # for R8's 8 × 12,150 one-hot nodes at width 256
NODE_DROPOUT = 0.3

store = Store("dgow_gnn")


def patches_for(change):
    """Change the choices that no parameter reaches."""
    from sk_textgraph._dgow.published import model as module
    from sk_textgraph._dgow.published import training
    from sk_textgraph._dgow.published.features import OneHotGraphs, OneHotTexts

    class Redrawn(training.Pairs):
        def shuffled(self, n_batches, rng):
            self.others[:] = self.draw(self.y, self.y.max() + 1, "frequency", rng).others
            return super().shuffled(n_batches, rng)

    class EveryAbsent(OneHotGraphs):
        def with_absent(self, tokens, classes):
            rows = np.tile(np.arange(len(tokens)), self.n_classes)
            everywhere = np.repeat(np.arange(self.n_classes), len(tokens))
            return super().with_absent(tokens.take(rows), everywhere)

    class ByLength(training.Pairs):
        def epochs(self, texts, *args):
            vars(self)["lengths"] = texts.lengths
            return super().epochs(texts, *args)

        def shuffled(self, n_batches, rng):
            order = np.argsort(self.lengths * rng.uniform(0.95, 1.05, len(self.y)))
            batches = [np.append(b, b + len(self.y)) for b in np.array_split(order, n_batches)]
            return [batches[i] for i in rng.permutation(n_batches)]

    class Dropped(OneHotTexts):
        """Some steps take the node of a word that the class lacks, as a new text's would."""

        rng = np.random.default_rng(0)

        def read(self, rows, wanted=None):
            inputs = super().read(rows, wanted)
            visited = inputs.nodes[inputs.step_nodes]
            absent = len(self.graphs.keys) + self.graphs.node_words[visited]
            visited = np.where(self.rng.random(len(visited)) < NODE_DROPOUT, absent, visited)
            nodes, step_nodes = np.unique(np.append(visited, 0), return_inverse=True)
            return replace(inputs, nodes=nodes, step_nodes=step_nodes[:-1])

    def groups_without(*names):
        kept = training._one_hot_groups(published("r8").learning_rate)
        for name in names:
            del kept[name]
        return mock.patch.object(training, "_one_hot_groups", return_value=kept)

    first, biases, dense, _, _, authors, shared, redrawn, by_length, _, glorot = DEPARTURES
    wide = mock.patch.object(module, "_FIRST_BOUND", GLOROT_BOUND)
    patches = {
        first: [wide],
        biases: [groups_without("nodes.gnn.*bias")],
        dense: [groups_without("nodes.table")],
        authors: [wide, groups_without("nodes.gnn.*bias", "nodes.table")],
        shared: [mock.patch.object(OneHotGraphs, "with_absent", lambda graphs, *_: graphs)],
        redrawn: [mock.patch.multiple(training, Pairs=Redrawn, OneHotGraphs=EveryAbsent)],
        by_length: [mock.patch.object(training, "Pairs", ByLength)],
        glorot: [mock.patch.object(module, "draw_as_torch")],
        "node dropout": [mock.patch.object(training, "OneHotTexts", Dropped)],
    }
    return patches.get(change, [])


@contextmanager
def changed(change):
    with ExitStack() as stack:
        for patch in patches_for(change):
            stack.enter_context(patch)
        yield


def published(name, **params):
    usual = {
        "n_layers": LAYERS[name],
        "stop_words": None if name == "mr" else STOP_WORDS,
        "mixed_precision": params.get("sequence_model", "bilstm") == "bilstm",
        "random_state": 0,
    }
    return DGoWClassifier.from_paper(**usual | params)


def measure(name, change, seed):
    model = published(
        name, random_state=seed, verbose=1, **(ABLATIONS | DEPARTURES).get(change, {})
    )
    if model.node_features == "vectors":
        model.set_params(word_vectors=pretrained_vectors())
    with changed(change):
        result = measure_on_one_thread(name, model)
    return result | course_of(model)


def course_of(model):
    """Return a fit's number of steps, and its accuracy at each check."""
    checks = [check for row in model.history_ for check in row["checks"]]
    accuracies = [round(100 * check["valid_acc"], 2) for check in checks]
    return {"steps": checks[-1]["step"], "validation": accuracies}


def result(name, change="unchanged", seed=0):
    return store.get(f"{name}/{change}/{seed}", measure, name, change, seed)

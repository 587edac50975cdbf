"""A DGoW model's nodes as the paper has them. Importing this module imports torch."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from sk_textgraph._base.classifier import Task
from sk_textgraph._base.limits import check_memory
from sk_textgraph._dgow.network.module import DGoWNetwork, propagated
from sk_textgraph._dgow.published.features import OneHotGraphs, OneHotWalks
from sk_textgraph._nn.batches import TrainingSet
from sk_textgraph._nn.devices import gpu_memory, resolve_device
from sk_textgraph._text.tokens import Tokens
from sk_textgraph._text.vocabulary import Vocabulary


@dataclass(frozen=True, eq=False)
class OneHotSource:
    """The published model's: the texts that train the network are in the graphs that it reads."""

    graphs: OneHotGraphs

    @classmethod
    def fit(cls, task: Task, params: dict[str, Any]) -> tuple["OneHotSource", list[TrainingSet]]:
        train, depth = task.train, params["n_layers"] if params["gnn"] else 0
        tokens, width = task.vocabulary.encode(train.tokens), params["hidden_size"]
        window = task.settings["window"]
        graphs = OneHotGraphs.build(tokens, train.y, task.n_classes, window, depth, task.n_jobs)
        check_memory(
            16 * graphs.n_nodes * width,  # the weights, their gradient, and Adam's two moments
            f"A table of {graphs.n_nodes:,} one-hot nodes of width {width:,}",
            "Use node_features='evidence', lower hidden_size or max_features, or raise min_df.",
            gpu_memory(resolve_device(params["device"])),
        )
        training_set = TrainingSet(
            OneHotWalks(graphs, tokens), train.y, train.weights, np.ones(len(tokens))
        )
        return cls(graphs), [training_set]

    @property
    def sizes(self) -> dict[str, int]:
        return {"n_nodes": self.graphs.n_nodes}

    def describe(self, tokens: Tokens, vocabulary: Vocabulary) -> OneHotWalks:
        return OneHotWalks(self.graphs, vocabulary.encode(tokens))

    def walked(self, tokens: Tokens, vocabulary: Vocabulary) -> np.ndarray:
        """Return the tokens that are steps."""
        return np.flatnonzero(tokens.lookup(vocabulary.index)[tokens.ids] >= 0)

    def start(self, network: DGoWNetwork) -> None:
        """Nothing is known before training."""

    def for_scoring(self, network: DGoWNetwork) -> tuple["OneHotSource", DGoWNetwork]:
        reader, graphs = propagated(network, self.graphs)
        return OneHotSource(graphs), reader

"""A DGoW model's nodes with pretrained vectors on them. Importing this module imports torch."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from sk_textgraph._base.classifier import Task
from sk_textgraph._dgow.network.module import DGoWNetwork
from sk_textgraph._dgow.published.model import OneHotSource
from sk_textgraph._nn.batches import TrainingSet
from sk_textgraph._nn.tensors import set_buffer
from sk_textgraph._text.word_vectors import vector_table


@dataclass(frozen=True, eq=False)
class VectorSource(OneHotSource):
    """The published graphs, with a word's vector on its node in each class."""

    table: np.ndarray  # (n_words, n_dimensions)

    @classmethod
    def fit(cls, task: Task, params: dict[str, Any]) -> tuple["VectorSource", list[TrainingSet]]:
        table = vector_table(params["word_vectors"], task.vocabulary.words)
        source, training_sets = OneHotSource.fit(task, params)
        return cls(source.graphs, table), training_sets

    @property
    def sizes(self) -> dict[str, int]:
        n_words, n_dimensions = self.table.shape
        return {**super().sizes, "n_words": n_words, "n_dimensions": n_dimensions}

    def start(self, network: DGoWNetwork) -> None:
        n_words = self.graphs.n_words
        words = np.append(self.graphs.keys % n_words, np.arange(n_words))
        set_buffer(network, "nodes.words", words)
        set_buffer(network, "nodes.table", self.table)

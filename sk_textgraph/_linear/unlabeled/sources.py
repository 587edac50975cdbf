"""For a word of no labelled text, the words that it learnt its weight from."""

import numpy as np
import scipy.sparse as sp

from sk_textgraph._graph.adjacency import strongest
from sk_textgraph._linear.features import Features
from sk_textgraph._linear.unlabeled.self_training import SelfTraining
from sk_textgraph._text.vocabulary import Vocabulary
from sk_textgraph._utils import sparse
from sk_textgraph._utils.lookup import compact, entries

_N_SOURCES = 3


def word_sources(training: SelfTraining, features: Features) -> sp.csr_array:
    """Return a row a word, which weighs its sources, and is empty for a labelled text's word.

    A word has its weight in its best class from the texts that were guessed to be in that class.
    Its sources are the words of those texts that gave the labelled texts' SVM most evidence for it.
    """
    labelled = training.supervised.nodes
    nodes = compact(features.nodes)
    classes = np.repeat(training.guesses.y, np.diff(nodes.indptr))
    best_class = training.graphs.svm.nodes.weights.argmax(axis=1)
    is_learner = (labelled.totals[nodes.indices] == 0) & (best_class[nodes.indices] == classes)
    evidence = entries(labelled.weights, nodes.indices, classes).clip(0) * nodes.data
    # A word that is in most texts stands beside every other, and so explains little.
    evidence /= np.sqrt(np.bincount(nodes.indices))[nodes.indices]

    learners = sparse.with_data(nodes, is_learner.astype(np.float32)).copy()
    sources = sparse.with_data(nodes, evidence).copy()
    learners.eliminate_zeros()
    sources.eliminate_zeros()
    return compact(strongest(compact(learners.T @ sources), _N_SOURCES))


def named_sources(
    sources: sp.csr_array, vocabulary: Vocabulary, words: list[str]
) -> dict[str, list[str]]:
    """Spell the sources of those words that have any, strongest first."""
    named = {}
    for word in filter(vocabulary.index.__contains__, words):
        row = slice(*sources.indptr[vocabulary.index[word] :][:2])
        ids = sources.indices[row][np.argsort(-sources.data[row], kind="stable")]
        if len(ids):
            named[word] = [vocabulary.words[i] for i in ids]
    return named

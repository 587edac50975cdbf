"""Reading the linear model: each token's share of a score, top features, and typicality."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np
import scipy.sparse as sp

from sk_textgraph._explanation.contributions import Contributions, Ranking, of_classes
from sk_textgraph._linear.counts import EDGES, NODES, SUBWORDS
from sk_textgraph._linear.features import FeatureExtractor, damp_all, nearness
from sk_textgraph._linear.scoring import Scored
from sk_textgraph._linear.svm import LinearSVM
from sk_textgraph._linear.word_weights import BY_NODE, BY_SUBWORDS
from sk_textgraph._text.tokens import Tokens
from sk_textgraph._text.vocabulary import smoothed_idf
from sk_textgraph._utils import sparse
from sk_textgraph._utils.lookup import entries, locate, pick, product_entries

# In SVM margins. Rounded from a logistic regression on training texts, with some classes and
# other corpora standing in for texts of no class.
_RIVAL_WEIGHT = 2.0
_LIKENESS_WEIGHT = 4.0
_EDGE_SHARE_WEIGHT = 1.0
_LIFT_WEIGHT = 0.5
_N_RIVALS = 3


def split_scores(
    extractor: FeatureExtractor, svm: LinearSVM, tokens: Tokens, scored: Scored, classes: np.ndarray
) -> Contributions:
    """Split the SVM margins of ``classes``, which has a column a text, among the tokens."""
    rows = tokens.rows
    ids = scored.ids
    by_token = classes[:, rows]
    scales = scored.scales[rows]
    cells, token_weights = extractor.layout.weigh(tokens)

    if svm.index is None:
        by_node = scored.word_weights[ids, BY_NODE, by_token]
        by_subwords = scored.word_weights[ids, BY_SUBWORDS, by_token]
    else:
        by_node = entries(svm.nodes.weights, scored.word_ids[ids], by_token)
        spelling = extractor.spell(tokens.words)[tokens.ids]
        by_subwords = product_entries(spelling, svm.subword_weights, by_token.T).T
    word_weights = by_node * scales[:, NODES] + by_subwords * scales[:, SUBWORDS]
    word_counts = _share_damped_counts(rows, ids, np.ones(len(ids))) * token_weights

    steps, back = np.nonzero(scored.step_edges >= 0)
    edges = scored.step_edges[steps, back]
    edge_weights = entries(svm.edges.weights, edges, by_token[:, steps]) * scales[steps, EDGES]
    edge_counts = _share_damped_counts(rows[steps], edges, nearness(back)) * token_weights[steps]
    # A model with no edges as evidence still says which steps its class graphs hold.
    n_gaps = max(extractor.n_gaps, extractor.graph_window - 1)
    edge_shares = np.zeros((len(classes), len(ids), n_gaps))
    edge_shares[:, steps, back] = edge_weights * edge_counts
    return Contributions(
        classes=classes,
        logits=of_classes(scored.listing.fill(scored.scores, 0), classes),
        blank=scored.blank,
        steps=np.arange(len(ids)),
        rows=rows,
        positions=cells.positions,
        words=word_weights * word_counts,
        edges=edge_shares,
        bias=svm.intercepts[classes].astype(np.float64),
    )


def _share_damped_counts(rows: np.ndarray, features: np.ndarray, amounts: np.ndarray) -> np.ndarray:
    """Return each occurrence's share of its feature's damped count in its text."""
    _, entry = np.unique(rows.astype(np.int64) << 32 | features, return_inverse=True)
    totals = np.bincount(entry, amounts)[entry]
    return damp_all(totals) * amounts / totals


def rank_words(svm: LinearSVM, extractor: FeatureExtractor) -> Iterator[Ranking]:
    """A word's weight includes that of its subwords, in the classes whose graphs hold it."""
    spelled = svm.weigh_spelled_nodes(extractor.spell(extractor.vocabulary.spellings([])))
    weights = svm.nodes.weights * svm.nodes.counts.sign() + sparse.with_data(
        svm.nodes.counts, spelled
    )
    return _by_class(np.arange(len(extractor.vocabulary))[:, None], weights)


def rank_edges(svm: LinearSVM, extractor: FeatureExtractor) -> Iterator[Ranking]:
    ends = extractor.edge_ends()
    between_words = np.flatnonzero(
        ends[:, 0] < len(extractor.vocabulary)
    )  # not from a text's start
    return _by_class(ends[between_words], svm.edges.weights[between_words])


def coefficients(svm: LinearSVM) -> sp.csr_array:
    """Return the weights, with a row a class and a column for each of ``feature_names``."""
    return sp.vstack(svm.weights).T.tocsr()


def feature_names(extractor: FeatureExtractor) -> list[str]:
    """Name the words, then the edges, then the subwords."""
    words = extractor.vocabulary.words
    sources = [*(f"{word} " for word in words), ""]
    edges = [f"{sources[a]}→ {words[b]}" for a, b in extractor.edge_ends().tolist()]

    # Only the subwords' hashes are saved, so their spellings are found again in the vocabulary.
    spellings = extractor.layout.spellings(extractor.vocabulary.readable)
    _, keys = extractor.subword_rule.hashes(spellings)
    runs = np.array(extractor.subword_rule.runs(spellings), dtype=object)
    columns = locate(extractor.subword_keys, keys)
    # One that only hidden words have is known by its column.
    kept = np.array([f"#{column}" for column in range(len(extractor.subword_keys))], dtype=object)
    kept[columns[columns >= 0]] = runs[columns >= 0]
    return [*words, *edges, *map(_subword_name, kept)]


def _subword_name(run: str) -> str:
    """An ellipsis marks each end at which the word goes on. A whole word is not its own node."""
    if run[0] == run[-1] == " ":
        return f"‹{run[1:-1]}›"
    return f"…{run}…".removeprefix("… ").removesuffix(" …")


def _by_class(terms: np.ndarray, weights: sp.csr_array) -> Iterator[Ranking]:
    """Yield each class's terms of positive weight."""
    by_class = weights.T.tocsr()
    for start, stop in pairwise(by_class.indptr):
        ids = by_class.indices[start:stop]
        values = by_class.data[start:stop]
        yield Ranking(terms[ids[values > 0]], values[values > 0])


def class_lengths(svm: LinearSVM) -> np.ndarray:
    """Return the length of each class's vector of words: roots of counts, times the IDF."""
    return np.sqrt(svm.nodes.counts.T @ svm.nodes.idf**2)


def typicality(svm: LinearSVM, linear: Scored, lengths: np.ndarray) -> np.ndarray:
    """Add to each text's margin in its best class how much of it that class's graph holds."""
    best = linear.listing.classes_at(linear.scores.argmax(axis=1)[:, None])[:, 0]
    n_texts = len(best)
    rows = np.repeat(np.arange(n_texts), linear.lengths)
    classes = best[rows]
    words = linear.word_ids[linear.ids]
    n_tokens = np.maximum(linear.lengths, 1)
    counts = entries(svm.nodes.counts, words, classes)
    totals = pick(svm.nodes.totals, words)

    def sum_by_text(values: np.ndarray) -> np.ndarray:
        return np.bincount(rows, values, n_texts)

    # A cosine in which unseen words count, as the rarest of all. The SVM's scaling leaves them out.
    squares = smoothed_idf(totals, svm.n_texts) ** 2
    norms = np.sqrt(sum_by_text(squares)) * lengths[best]
    likeness = sum_by_text(np.sqrt(counts) * squares) / np.maximum(norms, 1e-9)

    # The share of the walk's steps that one of the class's texts has taken.
    edge_share = np.zeros(n_texts)
    if linear.step_edges.size:
        is_taken = entries(svm.edges.counts, linear.step_edges[:, 0], classes) > 0
        edge_share = sum_by_text(is_taken) / n_tokens

    lift = sum_by_text(svm.log_lift(counts, totals, classes)) / n_tokens

    # A text from a neighbouring subject draws several classes a little. A second tag is no rival.
    ranked = -np.sort(-linear.scores, axis=1)
    rivals = np.minimum(ranked[:, 1 : 1 + _N_RIVALS], 0).sum(axis=1) / _N_RIVALS
    leads = np.where(linear.blank, -1, ranked[:, 0] - _RIVAL_WEIGHT * rivals)
    return (
        leads + _LIKENESS_WEIGHT * likeness + _EDGE_SHARE_WEIGHT * edge_share + _LIFT_WEIGHT * lift
    )

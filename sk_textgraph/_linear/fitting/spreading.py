"""The edges from each class to the words of its keywords, and what spreads from them."""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp
from scipy.special import softmax
from sklearn.preprocessing import normalize

from sk_textgraph._data.keywords import Keywords, fold
from sk_textgraph._graph.nearest import propagate
from sk_textgraph._linear.features import SubwordRule, damp_all
from sk_textgraph._linear.fitting.guessing import TextGraph, centre_vectors, discriminant, tfidf
from sk_textgraph._text.tables.layout import Layout
from sk_textgraph._text.tokens import Tokens
from sk_textgraph._text.vocabulary import smoothed_idf
from sk_textgraph._utils import sparse
from sk_textgraph._utils.lookup import compact

_RUNS = SubwordRule(sizes=(3, 4, 5))
_LEAST_LIKENESS = 0.4  # the cosine of two words' runs; "refund" and "refunded" have 0.68
_PHRASE_GAIN = 0.5  # of the words' edges, once more where they stand as they do in a keyword

# Scores are in units of a usual text's lead over its mean class.
_SEED_SHARPNESS = 6
_SHARPNESS = 12
_SPELLING_SHARE = 0.3  # of the keywords' spelling, beside an encoder's vectors
_MATCH_SHARE = 0.15  # of the keywords' own score, beside the context's
_MATCHES_A_CLASS = 5  # at so few, the context counts for less than the keywords
_VECTORS_SHARE = 0.4  # of the discriminant, beside naive Bayes
_REST_SEED = 0.3  # how far a text with no keyword counts for the classes that have none
_SIZE_SHARE = 0.04  # of a class's log size; with none, a small class eats into a large one
_N_ROUNDS = 6
_N_FOLDS = 5
# Between these, neighbours share keywords often enough for classes to be taken for clusters.
_HOMOPHILY = (0.25, 0.55)
_MOST_DRIFT = 0.9  # the share that later rounds may take from the first
_NEIGHBORS_SHARE = 0.3
_MOST_CONFIDENCE = 0.9


class Spread(NamedTuple):
    """What the keywords alone say of some texts."""

    scores: np.ndarray  # (n_texts, n_classes) zero for a text that they say nothing of
    agreement: float  # how often a text's keywords and its other words name one class


def leads_of(scores: np.ndarray) -> np.ndarray:
    """Return how far each text's best class is ahead of its second."""
    return np.diff(np.sort(scores, axis=1)[:, -2:])[:, 0]


def count_words(tokens: Tokens) -> sp.csr_array:
    """Return each text's damped counts of ``tokens.words``."""
    counts = sparse.count_entries(tokens.rows, tokens.ids, (len(tokens), len(tokens.words)))
    return sparse.with_data(counts, damp_all(counts.data.astype(np.float32)))


def label_edges(
    keywords: Keywords, counts: sp.csr_array, spellings: list[str], n_classes: int
) -> sp.csr_array:
    """Return (n_words, n_classes) edges to the words that are spelled like a class's keywords.

    ``counts`` has a row a text and a column for each of ``spellings``. A rare keyword gets the
    stronger edges, and a class with many keywords is no stronger than one with few.
    """
    likeness = _likeness(keywords.tokens.words, spellings)
    holders = (counts @ likeness.T).minimum(1).sum(axis=0)
    rarity = np.sqrt(np.log((2 + counts.shape[0]) / (1 + holders))) * (likeness.sum(axis=1) > 0)
    ends = keywords.owners[keywords.tokens.rows], keywords.tokens.ids
    has_word = sparse.count_entries(*ends, (n_classes, len(rarity))).sign()
    weights = normalize(has_word * rarity) if has_word.nnz else has_word
    return compact(sp.csr_array(likeness.T @ sp.csr_array(weights * rarity).T, dtype=np.float32))


def _likeness(some: list[str], others: list[str]) -> sp.csr_array:
    """Return the cosines of two lists' words by their runs of characters, where those are high."""
    owners, keys = _RUNS.hashes([fold(word) for word in (*some, *others)])
    wanted = np.unique(keys[owners < len(some)])
    is_wanted = np.isin(keys, wanted)
    values = np.bincount(owners)[owners[is_wanted]] ** -0.5
    ends = owners[is_wanted], np.searchsorted(wanted, keys[is_wanted])
    runs = sp.csr_array((values, ends), (len(some) + len(others), len(wanted)))
    cosines = runs[: len(some)] @ runs[len(some) :].T
    cosines.data = cosines.data.clip(max=1) * (cosines.data >= _LEAST_LIKENESS)
    cosines.eliminate_zeros()
    return cosines


def _phrase_scores(
    keywords: Keywords, tokens: Tokens, spellings: list[str], edges: sp.csr_array
) -> np.ndarray:
    """Score the pairs of words that follow each other in a text as they do in a keyword.

    Chinese and Japanese are read by the character, so there every keyword is such a phrase.
    """
    index = {fold(word): i for i, word in enumerate(keywords.tokens.words)}

    def pairs(of: Tokens, words: list[str]) -> tuple[np.ndarray, np.ndarray]:
        ids = np.array([index.get(fold(word), -1) for word in words], np.int64)[of.ids]
        steps = np.flatnonzero((ids[:-1] >= 0) & (ids[1:] >= 0) & (of.positions[1:] > 0))
        return steps, ids[steps] << 32 | ids[steps + 1]

    own_steps, own_keys = pairs(keywords.tokens, keywords.tokens.words)
    keys, columns = np.unique(own_keys, return_inverse=True)
    owners = keywords.owners[keywords.tokens.rows[own_steps]]
    has_pair = sparse.count_entries(columns, owners, (len(keys), edges.shape[1])).sign()

    steps, found = pairs(tokens, spellings)
    steps, found = steps[np.isin(found, keys)], found[np.isin(found, keys)]
    by_step = has_pair[np.searchsorted(keys, found)] * edges[tokens.ids[steps]]
    ends = tokens.rows[steps], np.arange(len(steps))
    return (sparse.count_entries(*ends, (len(tokens), len(steps))) @ by_step).toarray()


def spread_keywords(
    keywords: Keywords,
    tokens: Tokens,
    layout: Layout,
    graph: TextGraph,
    cosines: np.ndarray | None,
    n_classes: int,
) -> Spread:
    """Score the graph's texts, from the label nodes alone. ``cosines`` are an encoder's."""
    counts = count_words(tokens)
    spellings = layout.spellings(tokens.words)
    edges = label_edges(keywords, counts, spellings, n_classes)
    matches = (counts @ edges).toarray()
    matches += _PHRASE_GAIN * _phrase_scores(keywords, tokens, spellings, edges)
    idf = smoothed_idf(np.bincount(counts.indices, minlength=counts.shape[1]), len(tokens))
    # A long text holds more keywords by chance, but one keyword of it still says much.
    matches /= np.sqrt(sparse.row_lengths(counts, idf) + 1e-9)[:, None]
    matches = _in_leads(matches[:, keywords.classes], matches.any(axis=1))
    if cosines is not None:
        matches = _standardize(_standardize(cosines) + _SPELLING_SHARE * matches)

    # The classes that have no keyword share one more column, whose seeds are the other texts.
    columns = np.full(n_classes, len(keywords.classes))
    columns[keywords.classes] = np.arange(len(keywords.classes))
    if len(keywords.classes) < n_classes:
        matches = np.column_stack([matches, _REST_SEED * (matches.max(axis=1) <= _REST_SEED)])
    if not matches.any():
        return Spread(np.zeros((len(tokens), n_classes), np.float32), 0.0)

    words = tfidf(counts)
    strengths = matches.max(axis=1, keepdims=True).clip(0, 1)
    seeds = (softmax(_SEED_SHARPNESS * matches, axis=1) * strengths).astype(np.float32)
    scores = _self_train(graph, words, matches, seeds) * (tokens.lengths > 0)[:, None]

    without_keywords = _naive_bayes(words[:, np.diff(edges.indptr) == 0], seeds)
    is_agreed = without_keywords.argmax(axis=1) == matches.argmax(axis=1)
    agreement = np.average(is_agreed, weights=strengths[:, 0])
    return Spread(scores[:, columns], min(float(agreement), _MOST_CONFIDENCE))


def keyword_cosines(of_texts: np.ndarray, of_keywords: np.ndarray) -> np.ndarray:
    """Compare an encoder's vectors, so that no class is near to every text."""
    if len(of_keywords) > 2:  # two would become each other's opposite, and one nothing
        of_keywords = centre_vectors(of_keywords)
    cosines = centre_vectors(of_texts) @ of_keywords.T
    return (cosines - cosines.mean(axis=0)) / np.maximum(cosines.std(axis=0), 1e-6)


def _self_train(
    graph: TextGraph, words: sp.csr_array, matches: np.ndarray, seeds: np.ndarray
) -> np.ndarray:
    """Learn the classes' contexts from the seeds, and then from each round's guesses.

    Self-training and smoothing both draw the classes towards the texts' clusters. That helps with
    topics, but moods cut across clusters. So each is used as far as neighbours share keywords.
    """
    trust = float(np.interp(_homophily(graph.links, seeds), _HOMOPHILY, (0, 1)))
    match_share = _MATCH_SHARE + _MATCHES_A_CLASS * seeds.shape[1] / max(seeds.sum(), 1e-6)
    members = seeds
    first = None
    for _ in range(_N_ROUNDS if trust else 1):
        by_vectors = _standardize(discriminant(graph.vectors, members + 1e-6, graph.vectors, 0))
        context = _standardize(_naive_bayes(words, members) + _VECTORS_SHARE * by_vectors)
        first = context if first is None else first
        scores = first + _MOST_DRIFT * trust * (context - first) + match_share * matches
        scores = _standardize(propagate(graph.links, scores, _NEIGHBORS_SHARE * trust, 3))
        sizes = members.sum(axis=0) + 1
        scores += _SIZE_SHARE * np.log(sizes / sizes.mean()) * scores.any(axis=1, keepdims=True)
        probabilities = softmax(_SHARPNESS * scores, axis=1)
        members = probabilities * probabilities.max(axis=1, keepdims=True)
    return scores


def _homophily(links: sp.csr_array, seeds: np.ndarray) -> float:
    """Return how much of a text's seed its neighbours have: zero by chance, and one at most."""
    surplus = seeds - seeds.sum(axis=1, keepdims=True) * seeds.sum(axis=0) / seeds.sum()
    return float((surplus * (links @ surplus)).sum() / max((surplus**2).sum(), 1e-9))


def _naive_bayes(words: sp.csr_array, members: np.ndarray) -> np.ndarray:
    """Score each text by the words of the other folds, or it would only confirm its own guess."""
    usual = np.sqrt((words.data**2).sum() / max(words.nnz, 1)) + np.float32(1e-9)
    words = words[:, np.unique(words.indices)]
    folds = [slice(start, None, _N_FOLDS) for start in range(_N_FOLDS)]
    totals = words.T @ members
    scores = np.zeros_like(members)
    for rows in folds:
        counts = np.maximum(totals - words[rows].T @ members[rows], 0) / usual
        shares = counts.sum(axis=0) + 1e-6
        shares /= shares.sum()
        expected = counts.sum(axis=1, keepdims=True) * shares
        # Smoothing with the whole corpus leaves a class's size out of its scores.
        smoothing = 0.2 * expected + 0.3 * len(shares) * shares
        scores[rows] = words[rows] @ np.log((counts + smoothing) / (expected + smoothing))
    return _standardize(scores)


def _standardize(scores: np.ndarray) -> np.ndarray:
    centred = scores - scores.mean(axis=1, keepdims=True) if scores.shape[1] > 1 else scores
    return _in_leads(centred, np.ones(len(scores), bool))


def _in_leads(scores: np.ndarray, is_counted: np.ndarray) -> np.ndarray:
    """Scale the scores so that, in the rows that are counted, the best is one on average."""
    lead = np.abs(scores[is_counted].max(axis=1)).sum() / max(is_counted.sum(), 1)
    return (scores / max(lead, 1e-6)).astype(np.float32)

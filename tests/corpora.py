"""Generated texts, and slow, obvious oracles."""

import math
from collections import Counter
from itertools import combinations

import numpy as np
from hypothesis import strategies as st

from sk_textgraph._linear.features import FeatureExtractor
from sk_textgraph._text.tokenizer import tokenize
from sk_textgraph._text.vocabulary import Vocabulary

TOPICS = {
    "energy": ["oil", "barrel", "crude", "pipeline", "gas", "refinery"],
    "food": ["bread", "soup", "garlic", "oven", "flour", "butter"],
    "sport": ["goal", "match", "striker", "league", "coach", "referee"],
}
FILLER = ["the", "a", "of", "was", "and", "today", "new", "said"]
WORDS = [word for words in [*TOPICS.values(), FILLER] for word in words]
VECTORS = dict(zip(WORDS, np.random.default_rng(0).normal(size=(len(WORDS), 24)), strict=True))

token_lists = st.lists(st.lists(st.sampled_from("abcdefg"), max_size=30), min_size=1, max_size=8)


def topical(n, seed=0):
    """Texts whose topic words give their label away."""
    rng = np.random.default_rng(seed)
    labels = np.resize(list(TOPICS), n)
    texts = []
    for label in labels:
        words = [*rng.choice(TOPICS[label], 3), *rng.choice(FILLER, rng.integers(1, 7))]
        texts.append(" ".join(rng.permutation(words)))
    return texts, labels


X, y = topical(90)
X_NEW, Y_NEW = topical(30, seed=1)
CODES = np.unique(y, return_inverse=True)[1]


def noise(n, seed=0):
    """Texts of rare words, easy to memorise, and labels that have nothing to do with them."""
    rng = np.random.default_rng(seed)
    texts = [" ".join(f"w{i}" for i in rng.integers(0, 4 * n, 12)) for _ in range(n)]
    return texts, rng.permutation(np.arange(n) % 2)


def taxonomy(n_classes, n_each, seed=0):
    """Texts with words of their class, of its group of ten, and of any class. Labels are paths."""
    rng = np.random.default_rng(seed)
    spell = np.random.default_rng(0).choice(list("abcdefghijklmnopqrstuvwxyz"), (n_classes, 4, 6))
    words = np.array([["".join(letters) for letters in each] for each in spell])
    classes = np.tile(np.arange(n_classes), n_each)
    texts = []
    for c in classes:
        own = rng.choice(words[c, 1:], 2) if rng.random() < 0.8 else []
        drawn = [*own, words[c - c % 10, 0], rng.choice(words[:, 1]), *rng.choice(FILLER, 2)]
        texts.append(" ".join(rng.permutation(drawn)))
    return texts, np.array([f"g{c // 10}/c{c}" for c in classes])


def features_of(texts, window=2, new=None):
    """The linear model's features of ``texts``, or of ``new`` in their columns."""
    tokens = tokenize(texts)
    extractor = FeatureExtractor.learn(tokens, Vocabulary.select(tokens, 1, None), window)
    return extractor.transform(tokenize(new or texts))


def slow_pmi(texts, window):
    """Positive PMI by pair of words, from visiting every window."""
    windows = [
        set(tokens[start : start + window])
        for tokens in texts
        for start in range(max(1, len(tokens) - window + 1))
    ]
    singles = Counter(word for words in windows for word in words)
    pairs = Counter(pair for words in windows for pair in combinations(sorted(words), 2))
    return {
        (a, b): math.log(n * len(windows) / (singles[a] * singles[b]))
        for (a, b), n in pairs.items()
        if n * len(windows) > singles[a] * singles[b]
    }


def edges_of(matrix, words):
    entries = matrix.tocoo()
    triples = zip(entries.row, entries.col, entries.data, strict=True)
    return {(words[i], words[j]): weight for i, j, weight in triples if i <= j}

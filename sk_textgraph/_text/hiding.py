"""Hiding the words that only one text holds, such as a name, a password or a card number.

A classifier keeps such a word's weights under its digest, and so can still recognise it.
"""

import zlib
from dataclasses import dataclass, replace
from itertools import compress
from typing import Self

import numpy as np

from sk_textgraph._text.copies import FINGERPRINT_SIZE, CopyIndex, fingerprints
from sk_textgraph._text.texts import TextSettings
from sk_textgraph._text.tokens import Tokens
from sk_textgraph._text.vocabulary import Vocabulary, characters_of, digests_of

FEWEST_TO_HIDE = 200  # texts; with fewer, most of what a model knows is in words of one text
_COMMON = 20  # occurrences, past which a word's texts count as different if their groups do
# Of a fingerprint's 16 hashes, the most that two texts may share and still count as different.
_MOST_SHARED_IN_A_BATCH = 7
_MOST_SHARED_ACROSS_BATCHES = 3  # where no group of near-copies backs the judgement


@dataclass(frozen=True, eq=False)
class Holders:
    """For each of some words, what is known of the texts that hold it."""

    is_shared: np.ndarray  # whether two of them are not near-copies
    fingerprints: np.ndarray  # (n_unshared, 16) of one such text for each word that is not shared

    @classmethod
    def of(cls, tokens: Tokens, copies: np.ndarray | None = None) -> Self:
        """Describe ``tokens.words``. ``copies`` numbers the groups of near-copies."""
        copies = CopyIndex.build(tokens).groups() if copies is None else copies
        by_text = fingerprints(tokens)
        is_common = tokens.counts > _COMMON
        one_holder = _last_holders(tokens)
        group = copies[one_holder] if len(tokens) else one_holder
        is_shared = np.zeros(len(tokens.words), bool)
        for rows, piece in tokens.pieces():
            holders = piece.rows + rows.start
            is_other = copies[holders] != group[piece.ids]
            is_frequent = is_common[piece.ids]
            is_shared[piece.ids[is_other & is_frequent]] = True
            # The groups miss some near-copies, so a rare word's texts are compared again.
            rare = np.flatnonzero(is_other & ~is_frequent)
            words = piece.ids[rare]
            n_alike = (by_text[holders[rare]] == by_text[one_holder[words]]).sum(axis=1)
            is_shared[words[n_alike <= _MOST_SHARED_IN_A_BATCH]] = True
        return cls(is_shared, by_text[one_holder[~is_shared]])

    @classmethod
    def merge(cls, parts: list[tuple["Holders", np.ndarray]], n_words: int) -> Self:
        """Combine the holders in other texts. Each part has its words' new ids, or -1."""
        is_shared = np.zeros(n_words, bool)
        is_seen = np.zeros(n_words, bool)
        by_word = np.zeros((n_words, FINGERPRINT_SIZE), np.uint8)
        for part, ids in parts:
            is_shared[ids[part.is_shared & (ids >= 0)]] = True
            unshared = ids[~part.is_shared]
            words, theirs = unshared[unshared >= 0], part.fingerprints[unshared >= 0]
            differ = (by_word[words] == theirs).sum(axis=1) <= _MOST_SHARED_ACROSS_BATCHES
            is_shared[words[is_seen[words] & differ]] = True
            is_first = ~is_seen[words]
            by_word[words[is_first]] = theirs[is_first]
            is_seen[words] = True
        return cls(is_shared, by_word[~is_shared])


def _last_holders(tokens: Tokens) -> np.ndarray:
    """Return the last text that holds each word, or zero."""
    holders = np.zeros(len(tokens.words), np.int64)
    for rows, piece in tokens.pieces():
        holders[piece.ids] = piece.rows + rows.start
    return holders


def hidden_holders(vocabulary: Vocabulary, tokens: Tokens) -> np.ndarray:
    """Return a text of ``tokens`` that holds each hidden word, or zero."""
    holders = np.zeros(len(vocabulary) + 1, np.int64)  # the last is for unknown words
    if len(vocabulary.digests):
        holders[vocabulary.find_exactly(tokens.words)] = _last_holders(tokens)
    return holders[len(vocabulary.readable) : -1]


def hide_unshared(
    vocabulary: Vocabulary, holders: Holders, seen: list[str], n_texts: int
) -> tuple[Vocabulary, Holders]:
    """Return a classifier's vocabulary, in which just the shared words are readable, and holders.

    A word that was hidden and is now shared must be among ``seen``.
    """
    if n_texts < FEWEST_TO_HIDE and not vocabulary.salt:
        return replace(vocabulary, folds_accents=True), holders
    n_readable = len(vocabulary.readable)
    is_shared = holders.is_shared
    # It depends on the corpus alone, so that a fit can be repeated.
    salt = vocabulary.salt or zlib.crc32(characters_of(vocabulary.readable)[0].tobytes()) | 1
    unshared = list(compress(vocabulary.readable, ~is_shared))
    digests = np.union1d(digests_of(unshared, salt), vocabulary.digests[~is_shared[n_readable:]])
    readable = sorted(compress(vocabulary.spellings(seen), is_shared))
    hidden = Vocabulary(readable, digests, salt, folds_accents=True)
    return hidden, Holders.merge([(holders, hidden.ids_of(vocabulary))], len(hidden))


def select_and_hide(
    tokens: Tokens,
    settings: TextSettings,
    n_texts: int,
    copies: np.ndarray | None = None,
    min_count: int = 1,
) -> tuple[Vocabulary, Holders]:
    """Return the vocabulary of a classifier that is fitted on ``n_texts``, and its holders."""
    vocabulary = Vocabulary.select(tokens, settings.min_df, settings.max_features, min_count)
    parts = [(Holders.of(tokens, copies), vocabulary.find(tokens.words))]
    return hide_unshared(vocabulary, Holders.merge(parts, len(vocabulary)), [], n_texts)

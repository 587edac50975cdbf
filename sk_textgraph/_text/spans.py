"""Finding each token's character span in the original text."""

import re
from collections.abc import Callable
from difflib import SequenceMatcher
from functools import partial

import numpy as np
import regex

from sk_textgraph._text.tokenizer import TOKENIZER_VERSION, find_tokens, normalize

_RUNS = re.compile(r"\s+|\S+")
# Flags come first, since \X counts back through a whole run of them for each.
_GRAPHEMES = regex.compile(r"\p{Regional_Indicator}{2}|\X")

Span = tuple[int, int]


def find_spans(
    text: str, tokens: list[str], lowercase: bool, version: int = TOKENIZER_VERSION
) -> np.ndarray:
    """Return the start and end of each token. A token not found gets an empty span."""
    respell = partial(normalize, lowercase=lowercase, version=version)
    if text.isascii():  # normalising it moves no character
        spans = _locate(respell(text), tokens, version)
    else:
        normalized, starts, ends = _normalize_with_origins(text, respell)
        spans = [
            (starts[start], ends[end - 1] if end > start else starts[start])
            for start, end in _locate(normalized, tokens, version)
        ]
    return np.array(spans, np.int64).reshape(-1, 2)


def _locate(text: str, tokens: list[str], version: int) -> list[Span]:
    matches = find_tokens(text, version)
    words = [match[0] for match in matches]
    spans = [match.span() for match in matches]
    if words == tokens:
        return spans
    # A custom tokeniser usually leaves a subsequence of those words, or else substrings.
    remaining = zip(words, spans, strict=True)
    kept = [next((span for word, span in remaining if word == token), None) for token in tokens]
    if None not in kept:
        return [span for span in kept if span]
    return _as_substrings(text, tokens) or _by_alignment(words, spans, tokens)


def _as_substrings(text: str, tokens: list[str]) -> list[Span]:
    spans = []
    end = 0
    for token in tokens:
        if (start := text.find(token, end)) < 0:
            return []
        end = start + len(token)
        spans.append((start, end))
    return spans


def _by_alignment(words: list[str], spans: list[Span], tokens: list[str]) -> list[Span]:
    """Return spans by sequence alignment, for a tokeniser that rewrites words (a lemmatiser)."""
    found: list[Span] = []
    blocks = SequenceMatcher(None, words, tokens, autojunk=False).get_opcodes()
    for _, word_start, word_stop, token_start, token_stop in blocks:
        n_tokens = token_stop - token_start
        if word_stop - word_start == n_tokens:  # a token for each word
            found += spans[word_start:word_stop]
        else:
            end = found[-1][1] if found else 0
            found += [(end, end)] * n_tokens
    return found


def _normalize_with_origins(
    text: str, respell: Callable[[str], str]
) -> tuple[str, list[int], list[int]]:
    """Return the normalised text, and the span that each of its characters came from."""
    runs = []
    starts: list[int] = []
    ends: list[int] = []
    at = 0
    for run in _RUNS.findall(text):
        runs.append(respell(run))
        graphemes = list(run) if run.isascii() else _GRAPHEMES.findall(run)
        sizes = [len(respell(grapheme)) for grapheme in graphemes]
        if sum(sizes) != len(runs[-1]):  # characters merged across graphemes
            graphemes = [run]
            sizes = [len(runs[-1])]
        for grapheme, size in zip(graphemes, sizes, strict=True):
            starts += [at] * size
            at += len(grapheme)
            ends += [at] * size
    return "".join(runs), [*starts, at], ends

"""Finding where tokens stood in the text as it was typed."""

import re
from difflib import SequenceMatcher

import numpy as np
import regex

from sk_textgraph._text.tokenizer import TOKEN, normalize

_RUNS = re.compile(r"\s+|\S+")
_GRAPHEMES = regex.compile(r"\X")

Span = tuple[int, int]


def find_spans(text: str, tokens: list[str], lowercase: bool) -> np.ndarray:
    """Return the start and end of each of a text's tokens. One that has no place is empty."""
    if text.isascii():
        return np.array(_locate(normalize(text, lowercase), tokens), np.int64).reshape(-1, 2)
    normal, starts, ends = _normalize_with_origins(text, lowercase)
    spans = [(starts[a], ends[b - 1] if b > a else starts[a]) for a, b in _locate(normal, tokens)]
    return np.array(spans, np.int64).reshape(-1, 2)


def _locate(text: str, tokens: list[str]) -> list[Span]:
    matches = list(TOKEN.finditer(text.replace("\n", " ")))
    words, spans = [match[0] for match in matches], [match.span() for match in matches]
    if words == tokens:
        return spans
    # A custom tokeniser usually leaves a subsequence of those words, or else substrings.
    remaining = zip(words, spans, strict=True)
    kept = [next((span for word, span in remaining if word == token), None) for token in tokens]
    if None not in kept:
        return [span for span in kept if span]
    return _as_substrings(text, tokens) or _by_alignment(words, spans, tokens)


def _as_substrings(text: str, tokens: list[str]) -> list[Span]:
    spans, end = [], 0
    for token in tokens:
        if (start := text.find(token, end)) < 0:
            return []
        end = start + len(token)
        spans.append((start, end))
    return spans


def _by_alignment(words: list[str], spans: list[Span], tokens: list[str]) -> list[Span]:
    """For a tokeniser that rewrites words, as a lemmatiser does."""
    found: list[Span] = []
    for _, a, b, first, last in SequenceMatcher(None, words, tokens, autojunk=False).get_opcodes():
        end = found[-1][1] if found else 0
        found += spans[a:b] if b - a == last - first else [(end, end)] * (last - first)
    return found


def _normalize_with_origins(text: str, lowercase: bool) -> tuple[str, list[int], list[int]]:
    """Return the normalised text, and the span that each of its characters came from."""
    runs, at = [], 0
    starts: list[int] = []
    ends: list[int] = []
    for run in _RUNS.findall(text):
        runs.append(normalize(run, lowercase))
        pieces = list(run) if run.isascii() else _GRAPHEMES.findall(run)
        sizes = [len(normalize(piece, lowercase)) for piece in pieces]
        if sum(sizes) != len(runs[-1]):  # characters merged across graphemes
            pieces, sizes = [run], [len(runs[-1])]
        for piece, size in zip(pieces, sizes, strict=True):
            starts += [at] * size
            at += len(piece)
            ends += [at] * size
    return "".join(runs), [*starts, at], ends

"""A compiled scanner that splits ASCII as ``pattern.TOKEN`` does, several times as fast.

The pattern defines a token, and tests check that this scanner agrees with it. The caller must
already have split any run of non-space characters that is not ASCII, and put a ``MARK`` before
each of its tokens.
"""

import secrets
import string

import numpy as np

from sk_textgraph._text.tokens import Tokens
from sk_textgraph._utils.compiled import compiled_exactly, inlined

VERSION = 2  # of the tokeniser that this scanner implements
MARK = "\x80"
_MARK_SIZE = len(MARK.encode())

# Bit flags for a byte's character classes, named after those in pattern.py.
SPACE, DIGIT, LETTER, TICK, NOT_ASCII, OTHER = (1 << bit for bit in range(6))
QUOTE, STOP, OPENING, CLOSING, SYMBOL, DRAWN, ENDING = (1 << bit for bit in range(6, 13))
EYES, NOSE, COLON, IN_NUMBER, AFTER_SIGN = (1 << bit for bit in range(13, 18))
IN_WORD = DIGIT | LETTER

END_OF_TEXT = 0xFF  # UTF-8 never uses it
APOSTROPHE, BACKTICK, DASH, SLASH, LESS, GREATER, TRUE_COLON, NEWLINE = b"'`-/<>:\n"
_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
_SEED = secrets.randbits(62)  # guards against hash flooding, and changes no result


def _kinds() -> np.ndarray:
    characters = [chr(code) for code in range(128)]
    members = {
        SPACE: [each for each in characters if each.isspace()],
        DIGIT: string.digits,
        LETTER: string.ascii_letters,
        TICK: "`",
        OTHER: [each for each in characters if not each.isalnum()],
        QUOTE: "\"'`",
        STOP: ",.:;",
        OPENING: "([{",
        CLOSING: ")]}",
        SYMBOL: "!#$%&*+/<=>?@\\^|~",
        DRAWN: [each for each in string.punctuation if each not in "$\"'`"],
        ENDING: ".,!?\"'`",
        EYES: ":;=",
        NOSE: "'-",
        COLON: ":;",
        IN_NUMBER: ",.;",
        AFTER_SIGN: ".$",
    }
    kinds = np.zeros(256, np.int64)
    for kind, each in members.items():
        kinds[list(map(ord, each))] |= kind
    kinds[128:] = NOT_ASCII
    kinds[END_OF_TEXT] = SPACE
    return kinds


KINDS = _kinds()


def scan(texts: list[str], lowercase: bool) -> Tokens:
    """Return the tokens, numbered in order of first appearance."""
    # Padding at both ends keeps every lookbehind and lookahead within the buffer.
    joined = bytearray([END_OF_TEXT]).join([b"", *map(str.encode, texts), b"  "])
    data = np.frombuffer(joined.lower() if lowercase else joined, np.uint8)
    size = len(data)
    n_bits = (size // 8 + 1).bit_length()
    ids = np.empty(size, np.int32)
    starts = np.empty(size, np.int32)
    earlier = np.empty(size, np.int32)
    tails = np.empty(size, np.uint64)
    spellings = np.empty(2 * size, np.uint8)
    offsets = np.empty(len(texts) + 1, np.int64)
    latest = np.zeros(1 << n_bits, np.int32)
    n_bytes = _scan(data, _SEED, n_bits, latest, earlier, tails, starts, spellings, ids, offsets)
    words = spellings[:n_bytes].tobytes().decode().split("\n")[:-1]
    return Tokens(words, ids[: offsets[-1]].copy(), offsets)


def is_loaded() -> bool:
    return _scan.is_loaded


@compiled_exactly
def _scan(
    data: np.ndarray,
    seed: int,
    n_bits: int,
    latest: np.ndarray,
    earlier: np.ndarray,
    tails: np.ndarray,
    starts: np.ndarray,
    spellings: np.ndarray,
    ids: np.ndarray,
    offsets: np.ndarray,
) -> int:
    """Fill ``ids``, ``offsets`` and ``spellings`` (one word a line), and return the last's size.

    The words are in a chained hash table. ``latest`` holds the head of each bucket's chain, and
    ``earlier`` each word's next link, both as a word's id plus one, so that zero ends a chain.
    ``tails`` holds each word's last eight bytes.
    """
    n_texts = n_tokens = n_words = at = 0
    starts[0] = 0
    while n_texts < len(offsets):
        if KINDS[data[at]] & SPACE:
            if data[at] == END_OF_TEXT:
                offsets[n_texts] = n_tokens
                n_texts += 1
            at += 1
            continue
        # Most runs of non-space bytes are one word, so hash the run while finding its end.
        run_stop = at
        kinds = 0
        key, tail = np.uint64(seed), np.uint64(0)
        while not KINDS[data[np.uint64(run_stop)]] & SPACE:
            kinds |= KINDS[data[np.uint64(run_stop)]]
            key, tail = _extend_hash(key, tail, data[np.uint64(run_stop)])
            run_stop += 1
        if kinds & NOT_ASCII:
            at += _MARK_SIZE
        elif kinds & TICK:
            _make_apostrophes(data, at, run_stop)

        while at < run_stop:
            size = run_stop - at
            if kinds & (OTHER | NOT_ASCII):
                size = size if kinds & NOT_ASCII else _match(data, at, run_stop)
                if size < 0:
                    at -= size
                    continue
                key, tail = np.uint64(seed), np.uint64(0)
                for i in range(at, at + size):
                    key, tail = _extend_hash(key, tail, data[np.uint64(i)])
            bucket = key >> np.uint64(64 - n_bits)
            word = latest[bucket] - 1
            while word >= 0:
                is_like = tails[word] == tail
                if is_like and (size < 8 or _spells(spellings, starts, word, data, at, size)):
                    break
                word = earlier[word] - 1
            if word < 0:
                word = n_words
                n_words += 1
                tails[word] = tail
                earlier[word] = latest[bucket]
                latest[bucket] = n_words
                for i in range(size):
                    spellings[starts[word] + i] = data[at + i]
                spellings[starts[word] + size] = NEWLINE
                starts[n_words] = starts[word] + size + 1
            ids[n_tokens] = word
            n_tokens += 1
            at += size
    return starts[n_words]


@inlined
def _spells(
    spellings: np.ndarray, starts: np.ndarray, word: int, data: np.ndarray, at: int, size: int
) -> bool:
    start = starts[word]
    if starts[word + 1] - start != size + 1:
        return False
    differences = 0
    for i in range(size):
        differences |= spellings[start + i] ^ data[at + i]
    return differences == 0


@inlined
def _extend_hash(key: np.uint64, tail: np.uint64, byte: int) -> tuple[np.uint64, np.uint64]:
    """Return the hash and the last eight bytes of a token, after appending one byte."""
    # No token holds a zero byte, so the tail alone identifies a token of under eight bytes.
    return (key ^ np.uint64(byte)) * _MULTIPLIER, tail << np.uint64(8) | np.uint64(byte)


@inlined
def _make_apostrophes(data: np.ndarray, start: int, stop: int) -> None:
    for i in range(start, stop):
        if data[i] == BACKTICK and KINDS[data[i - 1]] & KINDS[data[i + 1]] & LETTER:
            data[i] = APOSTROPHE


@inlined
def _match(data: np.ndarray, at: int, run_stop: int) -> int:
    """Return the size of the token that starts here, or the negated number of bytes to skip."""
    first = data[at]
    kind = KINDS[first]
    before = KINDS[data[at - 1]]
    after = KINDS[data[at + 1]]
    if kind & IN_WORD:
        return _word_end(data, at) - at

    # The brackets of a tag.
    if first == LESS and data[at + 1] == SLASH and KINDS[data[at + 2]] & LETTER:
        return -2
    if first == SLASH and data[at + 1] == GREATER:
        return -2
    if first == LESS and after & LETTER and not before & IN_WORD:
        return -1
    if first == GREATER and before & LETTER and not after & IN_WORD:
        return -1

    # A run of punctuation that touches no word, such as ^_^.
    if before & SPACE:
        end = run_stop
        while KINDS[data[end - 1]] & ENDING:
            end -= 1
        drawn = at
        while drawn < end and KINDS[data[drawn]] & DRAWN:
            drawn += 1
        if drawn == end and end - at >= 2:
            return end - at

    # An emoticon. Try eyes, nose and mouth first, and then eyes and mouth alone.
    if kind & EYES and not before & KINDS[data[at - 2]] & COLON:
        for mouth in range(at + 2 if after & NOSE else at + 1, at, -1):
            end = _mouth_end(data, mouth)
            if end > mouth:
                return end - at

    if kind & STOP and before & (SPACE | OPENING | QUOTE) and after & IN_WORD:
        return 1
    # A dash with a word on one side only. Only the first of a run of dashes can be that.
    if first == DASH and data[at - 1] != DASH:
        end = _repeats_end(data, at)
        beyond = KINDS[data[end]]
        if before & IN_WORD:
            is_sign = beyond & IN_WORD == 0
        else:
            is_amount = beyond & AFTER_SIGN != 0 and KINDS[data[end + 1]] & DIGIT != 0
            is_sign = is_amount or beyond & IN_WORD != 0
        if is_sign:
            return end - at
    if (first == DASH or first == TRUE_COLON) and before & after & DIGIT:  # noqa: SIM109
        return 1
    return _repeats_end(data, at) - at if kind & SYMBOL else -1


@inlined
def _word_end(data: np.ndarray, at: int) -> int:
    while True:
        at += 1
        if KINDS[data[at]] & IN_WORD:
            continue
        after = KINDS[data[at + 1]]
        is_in_number = KINDS[data[at]] & IN_NUMBER != 0 and KINDS[data[at - 1]] & after & DIGIT != 0
        if not (is_in_number or (data[at] == APOSTROPHE and after & IN_WORD != 0)):
            return at


@inlined
def _mouth_end(data: np.ndarray, at: int) -> int:
    """Return where an emoticon's mouth ends, or ``at`` if this is none."""
    end = at
    while KINDS[data[end]] & CLOSING:
        end += 1
    if end > at or KINDS[data[at]] & (DRAWN | ENDING) != DRAWN:
        return end
    end = _repeats_end(data, at)
    return at if KINDS[data[end]] & IN_WORD else end


@inlined
def _repeats_end(data: np.ndarray, at: int) -> int:
    end = at + 1
    while data[end] == data[at]:
        end += 1
    return end

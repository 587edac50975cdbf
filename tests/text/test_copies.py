"""Finding near-copies."""

import numpy as np
from corpora import noise, token_lists
from hypothesis import given
from numpy.testing import assert_array_equal

from sk_textgraph._text import copies
from sk_textgraph._text.copies import CopyIndex
from sk_textgraph._text.tokenizer import tokenize

TEXTS = noise(300)[0]


def groups_of(texts):
    return CopyIndex.build(tokenize(texts)).groups()


def overlap(one, other):
    sets = [{*words, *zip(["", *words], words, strict=False)} for words in (one, other)]
    return len(sets[0] & sets[1]) / len(sets[0] | sets[1])


def test_tickets_and_retweets_join_their_originals():
    tickets = [f"{text} #{7 * row}" for row, text in enumerate(TEXTS)]
    retweets = [f"RT {text}" for text in TEXTS]
    assert_array_equal(groups_of([*TEXTS, *tickets, *retweets]), np.tile(np.arange(300), 3))


def test_a_long_footer_joins_nothing():
    footer = " ".join(f"legal{i}" for i in range(100))
    assert len(set(groups_of([f"{text} {footer}" for text in TEXTS]))) == 300


def test_copies_that_are_all_boilerplate_still_meet():
    assert_array_equal(groups_of(["thank you", "good bye", ""] * 50), [0, 1, 2] * 50)


def test_signatures_agree_as_often_as_the_texts_overlap():
    words = [f"w{i}" for i in range(60)]
    texts = [words[shift : shift + 30] for shift in range(0, 30, 3)]
    signatures = CopyIndex.build(tokenize(map(" ".join, texts))).signatures
    agreements = (signatures == signatures[0]).mean(axis=1)
    assert np.abs(agreements - [overlap(texts[0], text) for text in texts]).mean() < 0.07


@given(token_lists)
def test_an_index_holds_its_own_texts_and_no_stranger(texts):
    texts = [" ".join(words) for words in texts]
    index = CopyIndex.build(tokenize(texts))
    assert index.holds(tokenize(["x y z", *texts[::-1]])).tolist() == [False] + [True] * len(texts)
    first_half, second_half = np.split(groups_of(texts * 2), 2)
    assert_array_equal(first_half, second_half)


def test_numpy_signs_a_few_texts_as_the_kernel_does():
    rng = np.random.default_rng(0)
    offsets = np.append(0, np.cumsum(rng.integers(0, 4, 200)))
    shingles = rng.integers(2**32, size=offsets[-1], dtype=np.uint32)
    is_boilerplate = rng.random(copies._N_BUCKETS) < 0.5
    results = np.full((2, 200, copies._N_HASHES), 2**32 - 1, np.uint32)
    for sign, least in zip([copies._keep_least, copies._keep_least_of_few], results, strict=True):
        sign(shingles, offsets, is_boilerplate, copies._MULTIPLIERS, least)
    assert np.array_equal(*results)

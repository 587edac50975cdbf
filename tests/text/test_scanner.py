"""The compiled scanner, against the pattern that defines a token."""

import string
from itertools import product
from unittest import mock

from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from sk_textgraph._text import scanner, tokenizer

# One character for each way in which the pattern treats ASCII, and a second mouth.
KINDS = "aZ1'`\".,:;=-()</>$*^_!\x00"
OTHERS = "éİΣ好😀²’\u0301\u00a0\u200b\x80\x85\ud800"


def assert_as_the_pattern(texts, lowercase=True):
    found = tokenizer._by_scanner(texts, lowercase)
    expected = tokenizer._by_pattern(texts, lowercase, scanner.VERSION)
    if found.words != expected.words or found.ids.tolist() != expected.ids.tolist():
        for row, text in enumerate(texts):  # to say which
            assert found.spell(row) == expected.spell(row), text
    assert found.words == expected.words
    assert_array_equal(found.ids, expected.ids, strict=True)
    assert_array_equal(found.offsets, expected.offsets)


def test_it_repeats_the_current_tokeniser():
    assert scanner.VERSION == tokenizer.TOKENIZER_VERSION


def test_every_run_of_three_kinds_of_character():
    runs = ["".join(each) for each in product(KINDS, repeat=3)]
    assert_as_the_pattern([*runs, *(f"{edge}{run}{edge}" for run in runs for edge in "a1:")])


def test_every_ascii_character_in_every_part_of_a_rule():
    places = ["{}", "a{}b", "1{}2", "{}a", "a{}", ":{}", ":-{}", "{0}{0}", "^{}", "^^{}", "{}.a"]
    places += ["-{}1", "{}-1", "a-{}", "<{}", "{}>", "{0}{0}:)", "a{})", "{0}`{0}"]
    texts = [place.format(chr(code)) for place in places for code in range(128)]
    assert_as_the_pattern(texts)
    assert_as_the_pattern(texts, lowercase=False)


@settings(max_examples=20)
@given(st.lists(st.text(KINDS + " é"), max_size=8))
def test_the_kernel_as_plain_python_stays_inside_its_arrays(texts):
    """Compiled code checks no bounds, and Python does."""
    with mock.patch.object(scanner, "_scan", scanner._scan.interpret):
        every_rule = "</b> <a/> :-)) :-* -$5 a- 1:2 .net ^_^. don`t 1,000 abcdefghi"
        assert_as_the_pattern([every_rule, every_rule, *texts])


def test_words_that_end_alike_stay_apart():
    words = [start + "abcdefgh"[:size] for size in range(5, 9) for start in ["", *string.digits]]
    for first, second in product(words, repeat=2):  # so short a text has few buckets
        assert scanner.scan([f"{first} {second}"], True).spell(0) == [first, second]


@settings(max_examples=150)
@given(
    st.lists(st.text(KINDS + " ") | st.text(string.printable + OTHERS) | st.text(), max_size=8),
    st.booleans(),
)
def test_any_texts(texts, lowercase):
    assert_as_the_pattern(texts, lowercase)

import numpy as np
import pytest
from corpora import token_lists, topical
from hypothesis import given
from hypothesis import strategies as st
from sklearn.feature_extraction.text import CountVectorizer

from sk_textgraph import DiscriminativeGraphBuilder
from sk_textgraph._text.tokenizer import tokenize
from sk_textgraph._utils.ragged import chunks


def split(text, **settings):
    return tokenize([text], **settings).spell(0)


def test_text_settings():
    assert split("Big big", lowercase=False) == ["Big", "big"]
    assert split("New York,Oslo", tokenizer=lambda text: text.split(",")) == ["new york", "oslo"]
    assert split("I don't know", stop_words=["I", "don’t"]) == ["know"]


@pytest.mark.parametrize("tokenizer", [str.lower, len, lambda text: [1, 2]])
def test_a_tokenizer_must_return_strings(tokenizer):
    with pytest.raises(TypeError, match="tokenizer must return a list of strings"):
        split("a b", tokenizer=tokenizer)


@pytest.mark.parametrize(
    "settings",
    [{}, {"min_df": 12}, {"min_df": 0.3}, {"stop_words": "english"}, {"stop_words": ["oil"]}],
)
def test_vocabulary_is_scikit_learns(settings):
    texts, _ = topical(60)
    ours = DiscriminativeGraphBuilder(graph="mixed", tokenizer=str.split, **settings).fit(texts)
    theirs = CountVectorizer(token_pattern=r"\S+", **settings).fit(texts)
    assert ours.node_words_.tolist() == theirs.get_feature_names_out().tolist()


def test_max_features_ranks_by_count_after_min_df():
    builder = DiscriminativeGraphBuilder(graph="mixed", min_df=2, max_features=2)
    assert builder.fit(["x x x x x c c a b", "c b b a"]).node_words_.tolist() == ["b", "c"]


@given(token_lists, st.data())
def test_taking_rows(texts, data):
    rows = data.draw(st.lists(st.integers(0, len(texts) - 1)))
    taken = tokenize(map(" ".join, texts)).take(np.array(rows, dtype=int))
    assert [taken.spell(row) for row in range(len(rows))] == [texts[row] for row in rows]


def test_chunks_keep_to_the_budget():
    found = chunks(np.array([2, 3, 9, 0, 1, 4, 1]), 5)
    assert [chunk.tolist() for chunk in found] == [[0, 1], [2], [3, 4, 5], [6]]

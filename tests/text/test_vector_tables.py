"""Reading a user's word vectors."""

import numpy as np

from sk_textgraph._text.vocabulary import rows_for


class LikeFastText:
    """It makes up a vector for any word, and has no quick ``in``."""

    def get_word_id(self, word):
        return {"oil": 0, "soup": 1}.get(word, -1)

    def __contains__(self, word):
        raise AssertionError("this would search a list of every word")

    def __getitem__(self, word):
        return np.full(2, len(word))


def test_a_fasttext_model_is_asked_for_word_ids():
    rows = rows_for(LikeFastText(), ["oil", "unknown", "soup"])
    assert {word: row.tolist() for word, row in rows.items()} == {"oil": [3, 3], "soup": [4, 4]}

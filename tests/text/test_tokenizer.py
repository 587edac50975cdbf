"""The default tokeniser: examples, properties, and the version that a saved model keeps."""

import pickle
import random
import time
import unicodedata
from pathlib import Path

import joblib
import numpy as np
import pytest
from corpora import X, y
from estimators import outputs
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn.base import clone

from sk_textgraph import LabelGCNClassifier, LinearDGoWClassifier
from sk_textgraph._text.spans import find_spans
from sk_textgraph._text.tokenizer import normalize, tokenize

FORMAT_1 = Path(__file__).parents[1] / "saved" / "format_1"

# A character or two for each rule of the tokeniser, since uniform draws would seldom meet one.
VISIBLE = "aAİΣ1:;=-−'´`\".,!؟()<>/^_*·אب好²™ŉ★😀🇫🏴\u0301\u0316\u0f73\u20e3"
JOINERS = "\u200c\u200d\U000e0067"
IGNORED = "\u00ad\u034f\u061c\u0640\u200e\u2060\u2066\ufe00\ufe0f\ufeff\U000e0100"
visible_texts = st.text(VISIBLE + " ")
any_texts = st.text(VISIBLE + JOINERS + IGNORED + " \n") | st.text(st.characters())


def split(text, **settings):
    return tokenize([text], **settings).spell(0)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("", ""),
        (" \n ", ""),
        ("a\r\nb\tc\u00a0d\u200be", "a b c d e"),
        ("\ufeffa b\x00c\ud800", "a b c"),
        ("not good I rate it 5", "not good i rate it 5"),
        # One spelling for what looks the same.
        ("Café CAFÉ cafe\u0301", "café café café"),
        ("don't don’t don´t don‘t don`t 'quoted'", "don't don't don't don't don't quoted"),
        ("soft\u00adhyphen ﬁne ＡＢ Ⓐb", "softhyphen fine ab ab"),
        ("wo\u2066rd wo\u061crd wo\u034frd wo\ufe00rd كت\u0640اب", "word word word word كتاب"),
        ("كيف؟ 好？ ٥٪ τι\u037e", "كيف ? 好 ? ٥ % τι ?"),
        # Words stay whole.
        ("यह फिल्म बहुत अच्छी है।", "यह फिल्म बहुत अच्छी है"),
        ("مَرْحَبًا، بالعالم", "مَرْحَبًا بالعالم"),
        ("می\u200cخواهم", "می\u200cخواهم"),
        ("Хороший Йогурт", "хороший йогурт"),
        ("İstanbul ılık", "istanbul ılık"),
        ("한국어 좋아요", "한국어 좋아요"),
        ('צה״ל צה"ל col·lecció', 'צה"ל צה"ל col·lecció'),
        ("3.14, 1,000. End.Start", "3.14 1,000 end start"),
        # Scripts without spaces.
        ("我喜欢iPhone15，很好。", "我 喜 欢 iphone15 很 好"),
        ("ｺｰﾋｰが", "コ ー ヒ ー が"),
        ("ง่ายดี", "ง่ า ย ดี"),
        # Emoji.
        ("great😀👍🏽 ❤️ ❤ 🇫🇷🇩🇪", "great 😀 👍🏽 ❤ ❤ 🇫🇷 🇩🇪"),
        ("👩\u200d🔬 no1\ufe0f\u20e3", "👩\u200d🔬 no 1\u20e3"),
        # Symbols count, and the punctuation of prose does not.
        ("C++, (C#) .NET #tag @tag", "c ++ c # . net # tag @ tag"),
        ("+5% -5% −5% -$5 -.5 3-5 A-.", "+ 5 % - 5 % - 5 % - $ 5 - 5 3 - 5 a -"),
        (":) :(. fine:-) ^_^ ->", ":) :( fine :-) ^_^ ->"),
        ("★★★☆☆ ✓ ✗", "★★★ ☆☆ ✓ ✗"),
        ('He said: "well-known" - [sic]; «so»... <br />', "he said well known sic so br"),
        # No symbol joins its neighbour.
        ("Acme™ 1½ 10² 5㎏", "acme tm 1 ½ 10 ² 5 kg"),
    ],
)
def test_default_tokens(text, expected):
    assert split(text) == expected.split()


def test_classes_that_differ_only_in_symbols_are_learnt():
    symbols = ["C++", "C#", "C", ":)", ":(", "+5%", "-5%", "A+", "A-", "#tag", "@tag"]
    symbols += ["★★★★★", "★☆☆☆☆", "✓", "✗"]
    texts = [f"{start} {symbol} today" for symbol in symbols for start in "bdefgh"]
    labels = [symbol for symbol in symbols for _ in range(6)]
    model = LinearDGoWClassifier(random_state=0).fit(texts, labels)
    assert model.predict([f"so {symbol} today" for symbol in symbols]).tolist() == symbols


@given(any_texts, st.booleans())
def test_any_text_gives_tokens_that_have_a_place_in_it(text, lowercase):
    tokens = split(text, lowercase=lowercase)
    assert all(token.split() == [token] for token in tokens)
    spans = find_spans(text, tokens, lowercase).tolist()
    assert len(spans) == len(tokens)
    assert spans == sorted(spans)
    assert all(0 <= start < end <= len(text) for start, end in spans)


@given(st.lists(any_texts, max_size=5))
def test_a_text_is_split_alike_alone_and_among_others(texts):
    together = tokenize(texts)
    assert [together.spell(row) for row in range(len(texts))] == [split(text) for text in texts]


@given(any_texts)
def test_composed_decomposed_and_normalised_text_give_the_same_tokens(text):
    expected = split(text)
    assert split(unicodedata.normalize("NFD", text)) == expected
    assert split(unicodedata.normalize("NFC", text)) == expected
    assert split(normalize(text, lowercase=False)) == expected


@given(visible_texts, st.sampled_from(IGNORED))
def test_invisible_characters_change_nothing(text, invisible):
    assert split(invisible.join(text)) == split(text)


@given(st.text(st.characters(min_codepoint=0x20, max_codepoint=0x7E)))
def test_capitals_and_full_width_forms_change_nothing(text):
    full_width = text.translate({code: code + 0xFEE0 for code in range(0x21, 0x7F)})
    assert split(text.upper()) == split(text)
    assert split(full_width) == split(text)


def cpu_seconds(text):
    start = time.thread_time()
    tokenize([text])
    return time.thread_time() - start


def test_work_is_linear_in_the_length_of_a_run():
    """A run 32 times as long costs 32 times as much if work is linear, and 1,024 if quadratic."""
    characters = VISIBLE + JOINERS
    rng = random.Random(0)
    pairs = ["".join(rng.sample(characters, 2)) for _ in range(10)]
    for unit in [*characters, *pairs, "\u0301\u0316"]:
        short = f"{unit * 300}a a{unit * 300}"
        long = f"{unit * 9600}a a{unit * 9600}"
        # The clock is this thread's own. The constant covers its ticks; retries cover a collection.
        allowed = 0.05 + 100 * cpu_seconds(short)
        assert any(cpu_seconds(long) < allowed for _ in range(3)), ascii(unit)


@pytest.mark.parametrize("name", ["dgow", "dgow_paper", "label_gcn", "rgcn_bert", "vectorizer"])
def test_a_model_of_format_1_reads_as_it_did(name):
    """Today the first text is one word and two numbers, and the second two words and one."""
    model = joblib.load(FORMAT_1 / f"{name}.joblib")["model"]
    saved_again = pickle.loads(pickle.dumps(model))
    typed, as_it_was_read = outputs(saved_again, ["oil´soup 10²", "oil \u0301soup 102"])
    assert_allclose(typed, as_it_was_read, atol=1e-6)


def test_a_classifier_keeps_its_builders_tokeniser_and_a_refit_takes_the_new_one():
    old_builder = joblib.load(FORMAT_1 / "builder_walks.joblib")["model"]
    texts = [f"{text} oil++" for text in X]
    new_builder = clone(old_builder).fit(texts, y)
    for builder, reads_symbols in (old_builder, False), (new_builder, True):
        model = LabelGCNClassifier(max_epochs=1, random_state=0).fit(builder.transform(texts), y)
        with_symbol, without = model.predict_proba(["soup++", "soup"])
        assert np.allclose(with_symbol, without) != reads_symbols

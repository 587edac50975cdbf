"""Explanations: that they add up, point at the right characters, and show text as typed."""

import re
import sys
from functools import cache
from html.parser import HTMLParser

import numpy as np
import pytest
from corpora import TOPICS, X_NEW, X, y
from hypothesis import example, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.pipeline import make_pipeline

from sk_textgraph import DGoWClassifier, DiscriminativeGraphBuilder, LinearDGoWClassifier
from sk_textgraph._text.spans import find_spans
from sk_textgraph._text.tokenizer import normalize, tokenize

WORDS = [*sorted(set(" ".join(X).split())), "oils", "zebra", "🦓"]
generated = st.lists(st.lists(st.sampled_from(WORDS), max_size=25).map(" ".join), max_size=5)
EXACT = [
    {"linear": True},
    {"linear": True, "window": 4, "min_df": 13},
    {},
    {"window": 4},
    {"n_candidates": 2},
    {"gnn": "gat", "sequence_model": "bilstm"},
    {"use_edges": False, "use_subwords": False, "window": 3, "gnn": "gcn"},
    {"loss": "negative_sampling", "min_df": 13},
    {"node_features": "one_hot", "window": 3},
    {"node_features": "one_hot", "loss": "negative_sampling"},
]


@cache
def fit(linear=False, **params):
    model = DGoWClassifier(alpha=0, learning_rate=0.03, batch_size=16, max_epochs=4, device="cpu")
    model = (LinearDGoWClassifier() if linear else model).set_params(random_state=0, n_jobs=1)
    labels = np.where(np.arange(len(y)) % 11, y, np.roll(y, 1))  # leaves the network work to do
    return model.set_params(**params).fit([*X, "oils", "oiled oils"], [*labels, "energy", "energy"])


def accounted(why):
    return why.word_scores.sum() + why.edge_scores.sum() + why.bias


@pytest.mark.parametrize("params", EXACT, ids=str)
@settings(max_examples=10)
@given(generated, st.sampled_from([None, *TOPICS]))
@example([], None)
@example([*X_NEW, "", "zebra", "🦓 oils zebra oil oil oil", " ".join(WORDS)], "food")
def test_contributions_add_up_to_the_difference_in_score(params, texts, against):
    model = fit(**params)
    explanations = model.explain(texts, against)
    for why, scores in zip(explanations, model.decision_function(texts), strict=True):
        scores = dict(zip(model.classes_, scores, strict=True))
        best, second, _ = sorted(scores, key=lambda label: -scores[label])
        assert (why.label, why.against) == (best, second if against in (None, best) else against)
        lead = pytest.approx(scores[why.label] - scores[why.against], abs=1e-4)
        assert accounted(why) == lead
        assert why.totals.sum() + why.bias == lead
        assert why.score == lead
        assert abs(why.remainder) < 1e-4
        assert [why.text[start:end] for start, end in why.spans] == why.words


@pytest.mark.parametrize("node_features", ["evidence", "one_hot"])
@pytest.mark.parametrize("aggregator", ["avg", "mlp", "prod", "sum"])
def test_other_aggregators_nearly_add_up_and_report_what_they_miss(node_features, aggregator):
    model = fit(node_features=node_features, aggregator=aggregator)
    texts = [*X_NEW, "", "zebra"]
    explanations, scores = model.explain(texts), np.sort(model.decision_function(texts))
    leads = scores[:, -1] - scores[:, -2]
    missed = leads - [accounted(why) for why in explanations]
    # The linear model's exact shares are most of a lead, and would hide a fault in the network's.
    by_network = leads
    if node_features == "evidence":
        linear = dict(zip(TOPICS, fit(linear=True).decision_function(texts).T, strict=True))
        by_network = leads - [
            linear[why.label][row] - linear[why.against][row]
            for row, why in enumerate(explanations)
        ]
    assert np.abs(missed).sum() < 0.02 * np.abs(by_network).sum()
    assert_allclose([why.remainder for why in explanations], missed, atol=1e-4)


def test_without_context_a_words_share_is_what_it_scores_as_a_text_of_its_own():
    model = fit(node_features="one_hot", sequence_model=None)
    for why in model.explain(X_NEW):
        alone = dict(zip(model.classes_, model.decision_function(why.words).T, strict=True))
        expected = (alone[why.label] - alone[why.against]) / len(why.words) ** 0.5
        assert_allclose(why.word_scores, expected, atol=1e-4)


@pytest.mark.parametrize("node_features", ["evidence", "one_hot"])
def test_the_topic_words_get_the_credit(node_features):
    model = DGoWClassifier(node_features=node_features, sequence_model=None, random_state=0)
    model.set_params(alpha=0, batch_size=8).fit(X, y)
    right = [why.words[why.totals.argmax()] in TOPICS[why.label] for why in model.explain(X_NEW)]
    assert np.mean(right) > 0.9
    alone, together = model.explain(X_NEW[3:4])[0], model.explain(X_NEW)[3]
    assert_allclose(alone.word_scores, together.word_scores, atol=1e-5)
    assert_allclose(alone.edge_scores, together.edge_scores, atol=1e-5)
    words, edges = model.top_words(3), model.top_edges(2)
    for label, topic in TOPICS.items():
        names, weights = zip(*words[label], strict=True)
        assert set(names) <= set(topic)
        assert list(weights) == sorted(weights, reverse=True)
        assert set(edges[label][0]) & set(topic)


@pytest.mark.parametrize("kind", [DGoWClassifier, LinearDGoWClassifier])
def test_an_edge_gets_the_credit_when_only_order_tells(kind):
    texts = [f"w{i} {pair} v{i}" for i in range(20) for pair in ("dog bites man", "man bites dog")]
    model = kind(random_state=0).fit(texts, ["dull", "news"] * 20)
    (why,) = model.explain(["so man bites dog"])
    assert why.label == "news"
    assert why.edges.tolist() == [[0, 1], [1, 2], [2, 3]]
    assert why.edge_scores[1:].min() > 2 * np.abs(why.word_scores).max()
    assert {edge[:2] for edge in model.top_edges(2)["news"]} == {("man", "bites"), ("bites", "dog")}


@pytest.mark.parametrize("node_features", ["evidence", "one_hot"])
def test_steps_are_marked_as_in_the_builders_graphs(node_features):
    steps = DiscriminativeGraphBuilder(window=3), DGoWClassifier(node_features=node_features)
    builder, model = make_pipeline(*steps).set_params(dgowclassifier__max_epochs=1).fit(X, y)
    graphs = {label: builder.to_networkx(label) for label in TOPICS}
    for why in model.explain(builder.transform([*X_NEW, "oil zebra oil gas"])):
        pairs = [(why.words[a], why.words[b]) for a, b in why.edges]
        expected = [[graphs[c].has_edge(*pair) for c in (why.label, why.against)] for pair in pairs]
        assert_array_equal(why.in_graph, expected)
    assert len(pairs) == {"evidence": 5, "one_hot": 3}[node_features]


@pytest.mark.parametrize(
    ("text", "settings", "expected"),
    [
        ("\ufeffCafe\u0301, DON’T\r\nİx", {}, ["Cafe\u0301", "DON’T", "İx"]),
        ("ﬁne so\u00adft 👍🏽很好", {}, ["ﬁne", "so\u00adft", "👍🏽", "很", "好"]),
        ("ㄱㅏ b", {}, ["ㄱㅏ", "b"]),
        ("The he", {"stop_words": ["the"]}, ["he"]),
        ("New York,Oslo", {"tokenizer": lambda text: text.split(",")}, ["New York", "Oslo"]),
        (
            "It was Big",
            {"tokenizer": lambda text: ["it", "be", "big", "x"]},
            ["It", "was", "Big", ""],
        ),
    ],
)
def test_spans_are_in_the_text_as_typed(text, settings, expected):
    spans = find_spans(text, tokenize([text], **settings).spell(0), lowercase=True)
    assert [text[start:end] for start, end in spans] == expected


def test_a_token_is_not_found_inside_a_stop_word():
    model = DGoWClassifier(tokenizer=str.split, stop_words="english").fit(X[:6], y[:6])
    assert model.explain(["Something or thing oil."])[0].spans.tolist() == [[13, 18], [19, 23]]


class Page(HTMLParser):
    def __init__(self, source):
        super().__init__()
        self.tags, self.pieces = set(), []
        self.feed(source)

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)

    def handle_data(self, data):
        self.pieces.append(data)


@given(st.text(st.characters()) | st.text("<>&$\"'/ aé½ﬁΣ\u0301\u200d\x1b"))
def test_any_text_is_found_and_shown_as_typed(text):
    (why,) = fit(linear=True).explain([text + " oil"])
    for word, (start, end) in zip(why.words, why.spans, strict=True):
        assert word.replace("ς", "σ") in normalize(why.text[start:end], True).replace("ς", "σ")
    assert why.text in "".join(Page(why.to_html()).pieces)
    assert "\x1b" not in repr(why)


def test_markup_in_texts_and_labels_stays_text():
    texts, labels = ['<script>oil</script> & "$x^{$"', "<b>goal"], ["<i>$a$</i>", "&amp;"]
    explanations = DGoWClassifier(tokenizer=str.split).fit(texts, labels).explain(texts)
    page = Page(explanations._repr_html_())
    assert page.tags == {"div", "span"}
    assert all(typed in "".join(page.pieces) for typed in texts + labels)
    assert all(piece.count("$") < 2 for piece in page.pieces)
    assert all(typed in repr(explanations) for typed in texts + labels)


def test_the_summary_and_the_table(monkeypatch):
    (why,) = fit().explain(["Oil and the crude OIL"])
    assert re.search(r"energy against \w+: \+.* = words.*\n +\+[\d.]+ \+{16} oil\n", str(why))
    table = why.to_frame()
    assert table["score"].sum() == pytest.approx(why.score)
    assert table["kind"].tolist() == ["word"] * 5 + ["edge"] * 4 + ["bias", "remainder"]
    assert table.loc[8, ["term", "start", "end"]].tolist() == ["crude → oil", 12, 21]
    assert fit().explain([""])[0].to_frame()["kind"].tolist() == ["bias", "remainder"]
    monkeypatch.setitem(sys.modules, "pandas", None)
    with pytest.raises(ImportError, match="pip install pandas"):
        why.to_frame()


def test_an_unknown_class_is_refused():
    with pytest.raises(ValueError, match="'tea' is not one of the classes"):
        fit().explain(["oil"], against="tea")

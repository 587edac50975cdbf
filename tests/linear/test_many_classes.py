"""Past 200 classes, each text is scored in a shortlist of them."""

import pickle
import tracemalloc
from functools import cache

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from corpora import features_of, taxonomy
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import minimize
from scipy.special import softmax
from skorch.callbacks import EpochTimer
from toy_encoder import ToyEncoder

from sk_textgraph import (
    DGoWClassifier,
    GraphOfWordsVectorizer,
    LabelGCNClassifier,
    LinearDGoWClassifier,
    evaluate,
)
from sk_textgraph._data.classes import indicator
from sk_textgraph._data.shortlists import Shortlists
from sk_textgraph._linear.counts import Counts
from sk_textgraph._linear.label_nodes import LabelNodes
from sk_textgraph._linear.objective import Objective, text_scales
from sk_textgraph._linear.prior import prior_for
from sk_textgraph._linear.shortlisting import scaled_counts
from sk_textgraph._linear.solver import solve
from sk_textgraph._text.tokenizer import tokenize
from sk_textgraph._utils.compiled import Kernel
from sk_textgraph._utils.lookup import compact, product_entries

N_CLASSES = 210
X, y = taxonomy(N_CLASSES, 6)
X_NEW, Y_NEW = taxonomy(N_CLASSES, 2, seed=1)
# A fifth of the texts have no word of their own class, and are one in ten at best.
BEST = 0.82


def as_tags(labels):
    return [[label, label.partition("/")[0]] for label in labels]


MODELS = {
    "linear": lambda: LinearDGoWClassifier(random_state=0).fit(X, y),
    "default": lambda: DGoWClassifier(max_epochs=2, random_state=0).fit(X, y),
    "tags": lambda: DGoWClassifier(max_epochs=2, random_state=0).fit(X, as_tags(y)),
}


@cache
def fitted(name):
    return MODELS[name]()


@pytest.fixture(params=MODELS)
def model(request):
    return fitted(request.param)


def small_problem(size):
    texts, labels = taxonomy(12, 4)
    features = features_of(texts)
    members = indicator(np.unique(labels, return_inverse=True)[1], 12)
    counts = Counts.of(features, members, np.arange(48))
    objective = Objective.of(counts, features, prior_for(48, 12, shortlist_size=size))
    scales = text_scales(features, objective.columns.idfs, objective.columns.gains)
    ((_, by_kind),) = scaled_counts(features, scales)
    return features, members, counts, objective, by_kind


def test_a_shortlist_has_the_classes_with_most_votes():
    _, _, counts, objective, by_kind = small_problem(size=5)
    shares = [
        each.toarray() * (idf / (totals + 3))[:, None] / counts.class_sizes**0.1
        for each, idf, totals in zip(
            counts.by_class, objective.columns.idfs, counts.totals, strict=True
        )
    ]
    index = np.vstack(shares).astype(np.float32)
    np.put_along_axis(index, np.argsort(-index, axis=1, kind="stable")[:, 5:], 0, axis=1)
    expected = sp.hstack(by_kind).toarray() @ index
    classes, votes = objective.columns.index.shortlist(by_kind)
    assert_allclose(votes, -np.sort(-expected)[:, :5], rtol=1e-4)
    assert_allclose(np.take_along_axis(expected, classes, axis=1), votes, rtol=1e-4)


def test_each_svm_minimises_its_loss_on_its_own_texts_and_columns():
    features, members, _, objective, by_kind = small_problem(size=5)
    columns = objective.columns
    design = columns.design(features, np.arange(48))
    signs = columns.labels(features, design, members).matrix
    assert_array_equal(signs.toarray() > 0, members.toarray())
    assert 0 < (signs.toarray() < 0).sum() < 48 * 5
    variances = objective.variances(None, slice(0, 12))
    weights, _ = solve(design, signs, np.ones(48), variances, seed=0, n_passes=200)

    kept = [each[:, mask] for each, mask in zip(by_kind, columns.kept, strict=True)]
    texts = np.column_stack([sp.hstack(kept).toarray(), np.ones(48)])
    for c in 0, 7:
        sign, spread = signs.toarray()[:, c], np.sqrt(variances.toarray()[c])
        scaled, start = (texts * spread)[sign != 0], -texts[sign != 0, -1]

        def loss(w, scaled=scaled, start=start, sign=sign[sign != 0]):
            slack = np.maximum(1 - sign * (scaled @ w + start), 0)
            return w @ w / 2 + slack @ slack, w - 2 * (slack * sign) @ scaled

        best = minimize(loss, np.zeros(len(spread)), jac=True, method="L-BFGS-B").x
        assert_allclose(texts @ weights.toarray()[c], texts @ (best * spread) - 1, atol=0.03)


@given(st.integers(0, 99), st.sampled_from([0.02, 0.9]))
def test_a_masked_product_is_part_of_the_whole_one(seed, density):
    rng = np.random.default_rng(seed)
    left, right = (
        compact(sp.csr_array(rng.random(shape) * (rng.random(shape) < share)))
        for shape, share in [((4, 9), 0.5), ((9, 200), density)]
    )
    columns = np.array([rng.permutation(200)[:3] for _ in range(4)])
    expected = np.take_along_axis((left @ right).toarray(), columns, axis=1)
    assert_allclose(product_entries(left, right, columns), expected, atol=1e-5)


@given(st.integers(0, 99), st.floats(0.1, 5))
def test_the_rest_keeps_its_share_and_stays_behind_the_shortlist(seed, factor):
    rng = np.random.default_rng(seed)
    lists = Shortlists(np.array([rng.permutation(9)[:3] for _ in range(5)]), 9)
    logits = 3 * rng.normal(size=(5, 4))
    floored = lists.with_floor(logits)
    expected = np.repeat(softmax(logits, axis=1)[:, -1:] / 9, 9, axis=1)
    expected[np.arange(5)[:, None], lists.classes] += softmax(logits, axis=1)[:, :-1]
    assert_allclose(softmax(lists.spread(floored), axis=1), expected)
    assert_allclose(lists.spread(lists.rescale(floored, factor)), factor * lists.spread(floored))


def test_it_is_as_accurate_as_the_texts_allow_and_knows_it():
    for name in "linear", "default":
        labels, probabilities = fitted(name).predict_top(X_NEW, k=1)
        accuracy = np.mean(labels[:, 0] == Y_NEW)
        assert accuracy > BEST - 0.06
        assert probabilities.mean() == pytest.approx(accuracy, abs=0.08)
    found = fitted("tags").predict(X_NEW)
    assert np.mean([set(a) == set(b) for a, b in zip(found, as_tags(Y_NEW), strict=True)]) > 0.65


@pytest.mark.parametrize("k", [1, 5, 40, 1000])
def test_the_best_few_are_the_largest_probabilities(model, k):
    texts = [*X_NEW[:30], "", "unheard"]
    table = model.predict_proba(texts)
    labels, probabilities = model.predict_top(texts, k)
    assert labels.shape == (32, min(k, len(model.classes_)))
    assert_allclose(probabilities, -np.sort(-table)[:, :k])
    columns = np.searchsorted(model.classes_, labels)
    assert_allclose(np.take_along_axis(table, columns, axis=1), probabilities)


def test_every_answer_follows_from_the_probabilities(model):
    table = model.predict_proba(X_NEW)
    chosen = [model.classes_[row].tolist() for row in model.decide(table)]
    assert chosen == [np.atleast_1d(each).tolist() for each in model.predict(X_NEW)]
    assert_allclose(model.predict_proba(X_NEW[7:8])[0], table[7], rtol=1e-5)
    assert_array_equal(pickle.loads(pickle.dumps(model)).predict_proba(X_NEW), table)
    assert model.predict_top([], 3)[0].shape == (0, 3)


@pytest.mark.parametrize("label", [None, "g20/c209"])
def test_explanations_are_exact_on_the_shortlist_and_off_it(model, label):
    texts = [*X_NEW[:12], X_NEW[209], ""]
    logits = model._predict(lambda fitted, texts: fitted.logits(texts).by_class(), texts)
    classes = model.classes_.tolist()
    for why, row in zip(model.explain(texts, label=label), logits, strict=True):
        rival = 0 if why.against is None else row[classes.index(why.against)]
        assert why.score == pytest.approx(row[classes.index(why.label)] - rival, abs=1e-5)
        assert abs(why.remainder) < 1e-3
    assert model.explain(X_NEW[209:210], label=label)[0].word_scores.max() > 0.5


@pytest.mark.parametrize(("name", "labels_of"), [("linear", list), ("tags", as_tags)])
def test_the_report_needs_no_table_of_probabilities_and_stays_short(name, labels_of, monkeypatch):
    model, labels = fitted(name), labels_of(Y_NEW)
    monkeypatch.delattr("sk_textgraph._base.model.FittedClassifier.predict_proba")
    report = evaluate(model, X_NEW, labels)
    assert report.to_dict()["scores"]["accuracy"]["value"] == model.score(X_NEW, labels)
    assert len(report.to_dict()["classes"]) == len(model.classes_)
    assert report.to_html().count("<tr") < 130


def test_a_new_process_does_not_leave_the_network_to_the_interpreter(monkeypatch):
    model = fitted("default")
    monkeypatch.setattr(Kernel, "n_tokens_to_interpret", 4000)
    model.predict(X_NEW[:1])
    assert not Kernel.is_interpreting()


def test_the_top_words_of_a_class_are_its_own():
    word, _ = fitted("linear").top_words(1)["g0/c3"][0]
    holders = [label for text, label in zip(X, y, strict=True) if word in text.split()]
    assert holders.count("g0/c3") >= len(holders) / 2


def test_a_label_node_shares_its_name_among_its_stems():
    nodes = LabelNodes.of(tokenize(["Baking bread", "bread,", ""]))
    rare, common = np.log(4 / 2) + 1, np.log(4 / 3) + 1
    rows = nodes.find(["bakings", "breads", "bake"])
    assert rows[2] == -1
    expected = [[rare / (rare + common), 0, 0], [common / (rare + common), 1, 0]]
    assert_allclose(nodes.weights[rows[:2]].toarray(), expected, rtol=1e-6)


def test_the_network_learns_that_a_text_may_hold_the_name_of_its_class():
    # No other text holds a class's name as a word, and there are no subwords to find it by.
    names = ["".join(each) for each in np.random.default_rng(0).choice(list("abcdefgh"), (210, 5))]

    def corpus(endings):
        pairs = [(c, ending) for c in range(210) for ending in endings]
        return [f"group{c // 3} {names[c]}{end}" for c, end in pairs], [names[c] for c, _ in pairs]

    model = DGoWClassifier(use_subwords=False, max_epochs=4, random_state=0).fit(*corpus("uvwxy"))
    assert model.score(*corpus("z")) > 0.9


def test_keywords_give_a_class_with_no_text_its_place_on_the_shortlists():
    keywords = {"g0/c0": X[0].split(), "new": ["zebra crossing"]}
    model = DGoWClassifier(class_keywords=keywords, max_epochs=1, cv=2, random_state=0)
    with pytest.warns(UserWarning, match="No text holds"):
        model.fit(X, y)
    assert model._evidence_model().svm.index is not None
    assert model.predict(["a zebra crossing"]).tolist() == ["new"]
    assert model.score(X_NEW, Y_NEW) > BEST - 0.08
    assert "zebra" in model._evidence_model().network.label_nodes.stems


def test_the_torch_module_gives_the_logits_of_the_shortlists():
    model = fitted("default")
    logits = model.module_(model.module_input(X_NEW[:9])).detach().numpy()
    assert_allclose(
        softmax(logits, axis=1)[:, :-1].max(axis=1),
        model.predict_top(X_NEW[:9], 1)[1][:, 0],
        atol=0.01,
    )


def test_torch_takes_the_same_steps():
    twin = DGoWClassifier(max_epochs=2, callbacks=[EpochTimer()], random_state=0).fit(X, y)
    assert_allclose(twin.predict_proba(X_NEW), fitted("default").predict_proba(X_NEW), atol=0.01)


@pytest.mark.parametrize("parts", [{"gnn": "gcn"}, {"gnn": "sage", "loss": "negative_sampling"}])
def test_other_networks_read_the_shortlists(parts):
    model = DGoWClassifier(max_epochs=1, batch_size=128, random_state=0, **parts).fit(X, y)
    assert model.score(X_NEW, Y_NEW) > BEST - 0.08
    assert abs(model.explain(X_NEW[:1])[0].remainder) < 1e-3


def test_a_compressed_model_makes_its_index_again():
    model = fitted("default")
    size = len(pickle.dumps(model)) // 8
    small = pickle.loads(pickle.dumps(model.compress(size)))
    assert len(pickle.dumps(small)) <= size
    assert small.score(X_NEW, Y_NEW) > model.score(X_NEW, Y_NEW) - 0.03


@pytest.mark.parametrize(("order", "labels_of"), [("mixed", as_tags), ("by class", list)])
def test_batches_come_near_to_one_fit_even_if_the_first_has_few_classes(order, labels_of):
    rows = np.arange(len(y)) if order == "mixed" else np.argsort(y, kind="stable")
    model = DGoWClassifier(max_epochs=1, random_state=0)
    for batch in np.array_split(rows, 3):
        model.partial_fit([X[row] for row in batch], labels_of(y[batch]))
    best, _ = model.predict_top(X_NEW, 1 if labels_of is list else 2)
    assert np.mean((best == Y_NEW[:, None]).any(axis=1)) > BEST - 0.1


@pytest.mark.parametrize("n_shards", [1, 4])
def test_dask_comes_near_to_the_fit_in_memory(n_shards, monkeypatch):
    dd = pytest.importorskip("dask.dataframe")
    monkeypatch.setattr("sk_textgraph._linear.fitting.dask.corpus._n_shards", lambda *_: n_shards)
    frame = dd.from_pandas(pd.DataFrame({"text": X, "label": y}), npartitions=2)
    model = LinearDGoWClassifier(cv=2, random_state=0).fit(frame["text"], frame["label"])
    assert model.score(X_NEW, Y_NEW) > fitted("linear").score(X_NEW, Y_NEW) - 0.03
    assert_array_equal(model.predict(frame["text"]).compute(), model.predict(X))


def test_weights_tables_and_held_out_probabilities_work_with_shortlists():
    table = pd.DataFrame({"text": X, "size": np.arange(len(X)) % 7})
    model = LinearDGoWClassifier(class_weight={"g0/c0": 20}, random_state=0)
    held_out = model.fit_predict_proba(table, y)
    assert np.mean(model.classes_[held_out.argmax(axis=1)] == y) > BEST - 0.1
    vague = pd.DataFrame({"text": [" ".join(set(X[0].split()) & set(X[1].split()))], "size": [1]})
    plain = LinearDGoWClassifier(random_state=0).fit(table, y)
    assert model.predict_proba(vague)[0, 0] > 2 * plain.predict_proba(vague)[0, 0]
    heavy = LinearDGoWClassifier(class_weight={"g9/c99": 20}, cv=2).fit(X, y)
    assert heavy.predict([""]) == heavy.predict_top([""], 1)[0][0] == "g9/c99"
    assert not model.compare_with_training(table)["has_drifted"]


def test_a_shortlist_has_room_for_all_of_a_texts_tags():
    rng = np.random.default_rng(0)
    tags = [set((40 * rng.integers(6) + np.arange(40)).tolist()) for _ in range(120)]
    texts = [f"{row} word{min(each)} also{min(each)}" for row, each in enumerate(tags)]
    model = LinearDGoWClassifier(cv=2, random_state=0).fit(texts, tags)
    assert model.partial_fit(["other"], [{0}]).score(texts, tags) > 0.9


def test_sparse_tags_never_become_a_table_of_texts_by_tags():
    n = 6000
    texts = [f"w{i} v{i // 2} u{i // 3}" for i in range(n)]
    tags = sp.csr_array((np.ones(n, np.int8), (range(n), 25 * (np.arange(n) // 2))), (n, 80_000))
    fitted("tags").predict(X_NEW)  # which compiles the kernels
    tracemalloc.start()
    model = LinearDGoWClassifier(cv=2, n_jobs=1, random_state=0).fit(texts, tags)
    answer = model.predict(texts)
    best, _ = model.predict_top(texts, 1)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < n * 80_000 / 4
    assert_array_equal(best[:, 0], tags.indices)
    assert (answer != tags).nnz < n / 20


def test_too_many_labels_are_refused():
    texts = ["a"] * 20_002
    with pytest.raises(ValueError, match="the limit is 200,000"):
        LinearDGoWClassifier().fit(texts[:2], sp.csr_array((2, 200_001)))
    labels = [*range(10_001)] * 2
    with pytest.raises(ValueError, match="the limit is 10,000 for this classifier"):
        LabelGCNClassifier().fit(texts, labels)
    for other in DGoWClassifier.from_paper(), GraphOfWordsVectorizer(weighting="icw_lw"):
        with pytest.raises(ValueError, match="the limit is 10,000"):
            other.fit(texts, labels)
    with pytest.raises(ValueError, match="the limit is 10,000 with an encoder"):
        LinearDGoWClassifier(encoder=ToyEncoder()).fit(texts, labels)


@pytest.mark.parametrize(
    "labels",
    [range(300), [f"${n % 250}.99" for n in range(900)], [float(n % 250) for n in range(900)]],
)
def test_identifiers_and_prices_are_warned_of(labels):
    with pytest.warns(UserWarning, match="identifiers or prices"):
        LinearDGoWClassifier().fit(X[: len(labels)], labels)

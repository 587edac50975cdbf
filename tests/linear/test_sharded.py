"""One model from Dask collections, on the local scheduler. base/test_parallel.py has a cluster."""

import pickle
import pickletools

import dask
import dask.array as da
import dask.bag as db
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from corpora import X_NEW, Y_NEW, X, noise, topical, y
from numpy.testing import assert_allclose, assert_array_equal

from sk_textgraph import (
    DGoWClassifier,
    DiscriminativeGraphBuilder,
    GraphOfWordsVectorizer,
    LabelGCNClassifier,
    LinearDGoWClassifier,
)
from sk_textgraph._linear import estimator, objective, prior, svm
from sk_textgraph._linear.fitting import folds
from sk_textgraph._linear.fitting.dask import corpus, partitions
from sk_textgraph._linear.fitting.dask import solver as rounds
from sk_textgraph._linear.fitting.dask import vocabulary as budget
from sk_textgraph._linear.fitting.folds import SVMTrainer

FRAME = pd.DataFrame({"text": X, "label": y}).sort_values("label", ignore_index=True)
TAGS = [[label] + ["long"] * (len(text) > 40) for text, label in FRAME.to_numpy()]


@pytest.fixture(autouse=True)
def _small_shards(monkeypatch):
    """FRAME makes four shards, in two chains, and a third of it is the sample."""
    monkeypatch.setattr(corpus, "_BYTES_IN_A_SHARD", 2500)
    monkeypatch.setattr(corpus, "_TEXTS_IN_THE_SAMPLE", 30)
    with dask.config.set({"scheduler": "synchronous", "dataframe.convert-string": False}):
        yield


def split(values, cuts=(0, 0, 7, 30, 30, 88)):
    """Uneven partitions, some of them empty."""
    ends = zip(cuts, [*cuts[1:], len(values)], strict=True)
    parts = [dask.delayed(values.iloc[start:stop], traverse=False) for start, stop in ends]
    return dd.from_delayed(parts, values.iloc[:0], verify_meta=False)


def fit(frame=FRAME, weights=None, **params):
    frame = split(frame)
    model = LinearDGoWClassifier(random_state=0, **params)
    return model.fit(frame["text"], frame["label"], weights and frame[weights])


def svm_of(model):
    return model._fitted().model.linear.graphs.svm


@pytest.mark.parametrize("params", [{"window": 3}, {"min_df": 12}, {"use_edges": False}], ids=str)
def test_the_graphs_are_those_of_the_fit_in_memory(params):
    ours = fit(**params)
    theirs = LinearDGoWClassifier(random_state=0, **params).fit(X, y)
    assert ours.vocabulary_ == theirs.vocabulary_
    assert_array_equal(ours.classes_, theirs.classes_)
    for read in (
        lambda model: model.graphs.svm.nodes.counts.toarray(),
        lambda model: model.graphs.svm.edges.counts.toarray(),
        lambda model: model.graphs.svm.subword_idf,
        lambda model: model.graphs.pmi.toarray(),
        lambda model: model.log_prior,
    ):
        assert_allclose(
            read(ours._fitted().model.linear), read(theirs._fitted().model.linear), rtol=1e-6
        )
    assert ours.score(X_NEW, Y_NEW) > 0.95


@pytest.mark.parametrize(
    "n_bytes", [2500, 5000, 10**6], ids=["two chains", "one chain", "one shard"]
)
def test_many_rounds_reach_the_optimum_of_the_fit_in_memory(n_bytes, monkeypatch):
    def thorough(*args, **kwargs):
        return prior.prior_for(*args, **kwargs)._replace(n_passes=40 if n_bytes == 2500 else 20)

    monkeypatch.setattr(corpus, "_BYTES_IN_A_SHARD", n_bytes)
    monkeypatch.setattr(corpus, "_TEXTS_IN_THE_SAMPLE", 10)
    monkeypatch.setattr(rounds, "_LAST_ROUNDS", 20)
    for module in corpus, folds, svm:
        monkeypatch.setattr(module, "prior_for", thorough)
    frame = FRAME.assign(weight=1 + np.arange(90) % 2)
    options = {"class_weight": {"food": 2}}
    models = fit(frame, "weight", **options), LinearDGoWClassifier(**options)
    models[1].fit(frame["text"], frame["label"], frame["weight"])
    ours, theirs = (
        model.decision_function(X_NEW) / model._fitted().model.linear.calibration.scales
        for model in models
    )
    assert_allclose(ours, theirs, atol=0.05)
    assert_allclose(*(model._fitted().model.linear.log_prior for model in models))


def test_classes_can_be_solved_a_few_at_a_time(monkeypatch):
    together = fit().decision_function(X_NEW)
    monkeypatch.setattr(objective, "_CLASSES_AT_ONCE", 2)
    assert_allclose(fit().decision_function(X_NEW), together, atol=1e-4)


@pytest.mark.parametrize("n_copies", [1, 6])
def test_no_label_reaches_its_own_fold_even_through_a_copy(n_copies, monkeypatch):
    monkeypatch.setattr(corpus, "_BYTES_IN_A_SHARD", 25_000)
    monkeypatch.setattr(corpus, "_TEXTS_IN_THE_SAMPLE", 100)
    texts, labels = noise(600 // n_copies)
    frame = pd.DataFrame({"text": texts * n_copies, "label": np.tile(labels, n_copies)})
    model = fit(frame)
    assert model.score(texts, labels) > 0.95
    # Held-out scores that knew their labels would raise this far above the prior's 3.
    assert model._fitted().model.linear.calibration.logit_scale < 3


def test_the_default_model_is_an_ordinary_one(capsys):
    frame = split(FRAME)
    model = DGoWClassifier(max_epochs=2, random_state=0, verbose=1)
    saved = pickle.dumps(model.fit(frame["text"], frame["label"]))
    shown = capsys.readouterr().err
    assert all(stage in shown for stage in ["Tokenising", "Solving", "graphs: 100%", "Training"])
    names = {str(argument) for _, argument, _ in pickletools.genops(saved)}
    assert not [name for name in names if name.startswith(("dask", "distributed", "pandas"))]
    model = pickle.loads(saved).set_params(verbose=0)
    assert len(model.history_) == 2
    assert model.score(X_NEW, Y_NEW) == 1
    assert model.explain(["crude oil"])[0].label == "energy"
    model.partial_fit(["a violin and a cello"] * 3, ["music"] * 3)
    assert model.predict(["violin", "crude oil"]).tolist() == ["music", "energy"]


def test_a_gnn_reads_a_fold_in_graphs_that_lack_its_windows(monkeypatch):
    monkeypatch.setattr(corpus, "_TEXTS_IN_THE_SAMPLE", 90)
    frame = split(FRAME)
    seen = []
    model = LinearDGoWClassifier(cv=2, random_state=0)
    finish = estimator.assemble_model
    monkeypatch.setattr(estimator, "assemble_model", lambda *a: seen.extend(a[:2]) or finish(*a))
    model.fit(frame["text"], frame["label"])
    sample, fitted = seen
    for fold, other in zip(fitted.folds, fitted.folds[::-1], strict=True):
        members = sample.target.members
        expected = SVMTrainer(fitted.features, members, None, 0).graphs(fold.svm, other.rows)
        assert_allclose(fold.build_graphs().pmi.toarray(), expected.pmi.toarray())


def test_the_size_keeps_to_the_budget(monkeypatch):
    for name, most in {"MOST_WORDS": 20, "MOST_EDGES": 8, "MOST_SUBWORDS": 3}.items():
        monkeypatch.setattr(budget, name, most)
    monkeypatch.setattr(corpus, "_BYTES_IN_A_SHARD", 20_000)
    texts, labels = topical(600)
    texts = [f"{text} rare{row} barrels" for row, text in enumerate(texts)]
    model = fit(pd.DataFrame({"text": texts, "label": labels}))
    extractor = model._fitted().model.linear.extractor
    assert len(extractor.vocabulary.words) == 20
    assert {"the", "barrels"} <= set(extractor.vocabulary.words)
    assert 0 < extractor.edges.nnz <= 8
    assert len(extractor.subword_keys) <= 3
    assert model._fitted().model.linear.graphs.pmi.nnz <= 2 * 8 * 3
    assert model.score(X_NEW, Y_NEW) > 0.8


def test_a_table_is_judged_by_a_sample_and_allows_for_the_other_rows(monkeypatch):
    monkeypatch.setattr(partitions, "_ROWS_TO_JUDGE_BY", 80)
    monkeypatch.setattr(corpus, "_BYTES_IN_A_SHARD", 30_000)
    sizes = np.random.default_rng(0).integers(100, size=400)
    cells = [*map(str, sizes[:-1]), "tbd"]
    table = pd.DataFrame({"serial": range(400), "text": topical(400)[0], "size": cells})
    table = table.assign(shop=pd.Categorical(np.arange(400) % 3), team=sizes)
    model = LinearDGoWClassifier(column_kinds={"team": "ignore"}, random_state=0)
    model.fit(split(table), split(pd.Series(sizes > 50)))
    kinds = ["identifier", "text", "number", "category", "ignore"]
    assert list(model.column_kinds_.values()) == kinds
    assert model.score(table, sizes > 50) > 0.85
    assert model.predict(split(table)).compute().tolist() == model.predict(table).tolist()


@pytest.mark.parametrize("as_frame", [False, True])
def test_tags(as_frame):
    tags = pd.Series(TAGS)
    if as_frame:
        tags = tags.str.join("|").str.get_dummies().iloc[:, ::-1]
    texts = split(FRAME["text"])
    model = LinearDGoWClassifier(random_state=0).fit(texts, split(tags))
    local = LinearDGoWClassifier(random_state=0).fit(FRAME["text"], tags)
    assert_array_equal(model.classes_, local.classes_)
    assert_array_equal(svm_of(model).nodes.counts.toarray(), svm_of(local).nodes.counts.toarray())
    assert model.score(texts, split(tags)) == pytest.approx(model.score(FRAME["text"], tags))
    # The words barely tell "long", so its threshold is the luck of a sample of 30 texts.
    is_topic = model.classes_ != "long"
    has_topic = model.decision_function(FRAME["text"])[:, is_topic] > 0
    assert_array_equal(has_topic, FRAME["label"].to_numpy()[:, None] == model.classes_[is_topic])
    lazy, eager = model.predict(texts).compute(), model.predict(FRAME["text"])
    assert lazy.equals(eager) if as_frame else lazy.tolist() == eager


def test_texts_of_no_weight_are_left_out_with_their_class():
    model = fit(FRAME.assign(weight=1.0 * (FRAME["label"] != "energy")), "weight")
    assert model.classes_.tolist() == ["food", "sport"]
    assert "oil" not in model.vocabulary_


def test_bags_and_arrays():
    texts = db.from_sequence(X, npartitions=3)
    model = LinearDGoWClassifier(random_state=0).fit(texts, da.from_array(y, chunks=30))
    assert model.predict(texts).compute().tolist() == y.tolist()
    with pytest.raises(ValueError, match="chunked by rows"):
        model.fit(texts, da.ones((90, 4), chunks=(30, 2)))


@pytest.mark.parametrize(
    ("column", "value", "error", "message"),
    [
        ("text", None, TypeError, r"partition 4, at index 1033: X must hold raw texts, but row 3"),
        ("label", None, ValueError, r"partition 4, at index 1033: The label in row 3 is missing"),
        ("weight", -1, ValueError, r"partition 4, at index 1033: sample_weight must be"),
    ],
)
def test_a_bad_row_is_named_and_costs_no_model(column, value, error, message):
    frame = FRAME.assign(weight=1).astype({"text": object}).set_index(FRAME.index + 1000)
    frame.loc[1033, column] = value
    frame = split(frame)
    model = LinearDGoWClassifier().fit(X, y)
    before = model.predict_proba(X_NEW)
    with pytest.raises(error, match=message):
        model.fit(frame["text"], frame["label"], frame["weight"])
    assert_array_equal(model.predict_proba(X_NEW), before)


TEXTS, LABELS = FRAME["text"], FRAME["label"]


@pytest.mark.parametrize(
    ("texts", "labels", "message"),
    [
        (TEXTS, pd.Series([*LABELS[:88], 1, 2]), "partition 5: y mixes strings and numbers"),
        (TEXTS, pd.Series([*LABELS[:88], ["a"], []]), "partition 5: y holds lists of tags, but"),
        (TEXTS, LABELS[:89], "partition 5: X and y differ in length"),
        (TEXTS[:88], LABELS, "partition 5: X and y differ in length: 0 texts"),
        (TEXTS[:30], LABELS[:30], "at least two classes"),
        (TEXTS[:0], LABELS[:0], "holds no texts"),
        (TEXTS, pd.Series([[]] * 90), "holds no tags"),
        (TEXTS * 0, LABELS, "vocabulary is empty"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_cannot_be_fitted_is_refused(texts, labels, message):
    with pytest.raises(ValueError, match=message):
        LinearDGoWClassifier().fit(split(texts), split(labels))


def test_partitions_must_match():
    with pytest.raises(ValueError, match="X has 6 partitions and y has 2"):
        LinearDGoWClassifier().fit(split(TEXTS), split(LABELS, (0, 9)))


SHUFFLED = FRAME.sample(frac=1, random_state=0)


def from_pandas(values, **options):
    return dd.from_pandas(values, npartitions=3, **options)


@pytest.mark.parametrize(
    "labels",
    [
        lambda: da.from_array(SHUFFLED["label"].to_numpy(str), chunks=30),
        lambda: db.from_sequence(SHUFFLED["label"].tolist(), npartitions=3),
        lambda: from_pandas(SHUFFLED["label"].reset_index(drop=True)),
        lambda: from_pandas(SHUFFLED["label"], sort=False),
        lambda: from_pandas(SHUFFLED)["label"].sample(frac=1, random_state=0),
    ],
    ids=["array", "bag", "new index", "unsorted", "reordered"],
)
def test_rows_that_may_not_be_paired_are_refused(labels):
    model = LinearDGoWClassifier().fit(X, y)
    for call in model.fit, model.score:
        with pytest.raises(ValueError, match=r"may not be paired.*one pandas or Dask frame"):
            call(from_pandas(SHUFFLED["text"]), labels())


def test_rows_that_dask_sorted_alike_are_paired():
    frame = from_pandas(SHUFFLED)
    for texts, labels in [
        (frame["text"], frame["label"]),
        (from_pandas(SHUFFLED["text"]), from_pandas(SHUFFLED["label"])),
        (frame[["text"]], frame["label"]),
    ]:
        model = LinearDGoWClassifier(random_state=0).fit(texts, labels)
        assert model.score(texts, labels) > 0.95
    assert model.score(frame, frame["label"]) > 0.95
    with pytest.raises(ValueError, match="fitted to the column 'text'"):
        model.predict(frame[["label"]]).compute()


def test_lists_that_dask_made_strings_are_refused():
    with dask.config.set({"dataframe.convert-string": True}):
        frame = from_pandas(FRAME.assign(label=TAGS))
        with pytest.raises(ValueError, match=r"written as a string.*convert-string"):
            LinearDGoWClassifier().fit(frame["text"], frame["label"])


@pytest.mark.parametrize(
    "call",
    [
        lambda X, y: LinearDGoWClassifier().fit(X, y, X_unlabeled=X_NEW),
        lambda X, y: LinearDGoWClassifier().fit(X, LABELS),
        lambda X, y: LinearDGoWClassifier().fit(TEXTS, y),
        lambda X, y: LinearDGoWClassifier().fit(X, y, np.ones(90)),
        lambda X, y: LinearDGoWClassifier().fit(X, y, groups=range(90)),
        lambda X, y: LinearDGoWClassifier().partial_fit(X, y),
        lambda X, y: LinearDGoWClassifier().fit_predict_proba(X, y),
        lambda X, y: LinearDGoWClassifier().fit(TEXTS, LABELS).score(X, LABELS),
        lambda X, y: DGoWClassifier(cv=None).fit(X, y),
        lambda X, y: DGoWClassifier(validation_fraction=0.1).fit(X, y),
        lambda X, y: DGoWClassifier.from_paper().fit(X, y),
        lambda X, y: LabelGCNClassifier().fit(X, y),
        lambda X, y: DiscriminativeGraphBuilder().fit(X, y),
        lambda X, y: GraphOfWordsVectorizer(weighting="icw_lw").fit(X, y),
    ],
)
def test_what_cannot_run_on_the_workers_is_refused_with_the_mend(call):
    with pytest.raises(ValueError, match=r"is a Dask collection.*dask\.compute\(X, y\)"):
        call(split(TEXTS), split(LABELS))


@pytest.mark.parametrize(
    ("method", "n_classes"),
    [("predict", 3), ("predict_proba", 2), ("decision_function", 2), ("score_samples", 3)],
)
def test_predictions_are_lazy_and_keep_the_index(method, n_classes):
    calls = []

    def tokenizer(text):
        calls.append(text)
        return text.split()

    model = LinearDGoWClassifier(tokenizer=tokenizer).fit(X, np.arange(90) % n_classes)
    texts = TEXTS.set_axis(TEXTS.index * 2)
    expected = getattr(model, method)(texts)
    calls.clear()
    lazy = getattr(model, method)(split(texts))
    assert not calls
    model.fit(X_NEW, Y_NEW)
    found = lazy.compute()
    assert found.index.equals(texts.index)
    assert_allclose(found, expected, atol=1e-5)


def test_a_bad_row_in_a_prediction_is_named():
    lazy = LinearDGoWClassifier().fit(X, y).predict(split(pd.Series([*X[:-1], None])))
    with pytest.raises(TypeError, match="partition 5, at index 89"):
        lazy.compute()

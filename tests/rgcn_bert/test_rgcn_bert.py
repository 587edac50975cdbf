"""What is particular to RGCNBertClassifier. The shared contract is tested with the others."""

import copy
import pickle
import shutil
import sys
from dataclasses import fields
from functools import partial

import numpy as np
import pytest
import tiny_encoder
import torch
from corpora import X_NEW, Y_NEW, X, slow_pmi, token_lists, y
from estimators import CLASSIFIERS
from gradients import assert_same_function
from huggingface_hub import constants as hub_settings
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from torch.testing import assert_close
from torch_geometric.nn import RGCNConv
from transformers import BertModel, XLNetConfig, XLNetModel
from transformers.models.bert.modeling_bert import BertIntermediate

from sk_textgraph import RGCNBertClassifier
from sk_textgraph._nn import devices
from sk_textgraph._rgcn_bert import pretrained, training
from sk_textgraph._rgcn_bert.encoder import Encoder
from sk_textgraph._rgcn_bert.features import Subwords, TextsInGraph, align, normalize_for_encoder
from sk_textgraph._rgcn_bert.graph import TypedGraph
from sk_textgraph._rgcn_bert.model import align_texts
from sk_textgraph._rgcn_bert.module import Constants, RelationalLayer
from sk_textgraph._text.reading import spans_of, tokenize_texts
from sk_textgraph._text.texts import TextSettings
from sk_textgraph._text.tokenizer import tokenize
from sk_textgraph._text.vocabulary import Vocabulary

small = CLASSIFIERS["rgcn_bert"]
# Two steps of training, for tests that need no accuracy.
brief = partial(small, max_epochs=1, batch_size=90, cv=2)
OLD_COMMIT = "a" * 40
NEW_COMMIT = "b" * 40


@pytest.fixture(scope="module")
def encoder():
    return pretrained.fetch(tiny_encoder.FOLDER, revision=None, verbose=0)


@pytest.fixture(scope="module")
def trained():
    return brief(lr_schedule="constant").fit(X, y)


@pytest.fixture
def _preloaded(encoder, monkeypatch):
    """Fit from a copy of the tiny encoder, which is quicker than loading its files."""
    monkeypatch.setattr(pretrained, "fetch", lambda *args: copy.deepcopy(encoder))


@pytest.fixture
def hub_name(tmp_path, monkeypatch):
    """A model in a hub cache of our own, with no network. Its main branch has moved on from v1."""
    monkeypatch.setattr(hub_settings, "HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr(hub_settings, "HF_HUB_OFFLINE", True)
    repository = tmp_path / "models--tests--tiny"
    (repository / "refs").mkdir(parents=True)
    for name, commit in ("v1", OLD_COMMIT), ("main", NEW_COMMIT):
        (repository / "refs" / name).write_text(commit)
        folder = shutil.copytree(tiny_encoder.FOLDER, repository / "snapshots" / commit)
    moved = BertModel.from_pretrained(folder)
    moved.embeddings.LayerNorm.bias.data = torch.ones(16)
    moved.save_pretrained(folder)
    tokenizer = folder / "tokenizer.json"
    tokenizer.write_text(tokenizer.read_text().replace('"oil"', '"petrol"'))
    return "tests/tiny"


def typed_edges(graph):
    """(receiver, sender, relation) for every edge."""
    entries = graph.means.tocoo()
    receivers = np.repeat(np.arange(len(graph.offsets) - 1), np.diff(graph.offsets))
    return np.stack([receivers[entries.row], entries.col, graph.relations[entries.row]], axis=1)


@given(token_lists, st.integers(2, 4))
def test_an_edge_has_the_type_of_each_class_that_joins_its_words(rows, window):
    tokens, labels = tokenize(map(" ".join, rows)), np.arange(len(rows)) % 3
    found = typed_edges(TypedGraph.build(tokens, labels, 3, window))
    expected = {
        (*pair[::way], label)
        for label in range(3)
        for pair in slow_pmi(rows[label::3], window)
        for way in (1, -1)
    }
    assert {(tokens.words[i], tokens.words[j], label) for i, j, label in found} == expected


@pytest.mark.parametrize("n_layers", [1, 2])
def test_relational_layers_on_a_neighbourhood_equal_pyg_on_the_whole_graph(n_layers):
    torch.manual_seed(0)
    tokens = tokenize([*X[:12], "alone", "far away"])
    graph = TypedGraph.build(tokens, np.arange(14) % 3, 4, 2)  # the last relation has no edge
    receivers, senders, relations = torch.tensor(typed_edges(graph)).long().T
    wanted = np.array([0, 5, tokens.words.index("alone")])
    nodes, hops = graph.neighbourhood(wanted, n_layers)
    assert tokens.words.index("far") not in nodes

    x = torch.randn(len(tokens.words), 5, requires_grad=True)
    ours, theirs, our_inputs, their_inputs = x[nodes], x, [x], [x]
    for hop in hops:
        layer, conv = RelationalLayer(5, 4, 2), RGCNConv(5, 5, 4, num_bases=2)
        layer.mixtures = conv.comp
        layer.bases.data = conv.weight.data.flatten(0, 1)
        conv.root.data, conv.bias = layer.root.weight.data.T, layer.root.bias
        ours, theirs = layer(ours, hop), conv(theirs, torch.stack([senders, receivers]), relations)
        our_inputs.append(layer.mixtures)
        their_inputs.append(conv.comp)
    assert_same_function(ours, theirs[wanted], our_inputs, their_inputs)


def subwords_by_word(tokenizer, texts, most=None, **settings):
    walks = tokenize_texts(texts, TextSettings(**settings))
    texts = list(map(normalize_for_encoder, texts))
    subwords = Subwords.split(tokenizer, texts, most)
    matrix = align(spans_of(walks, texts), subwords).toarray()
    assert_allclose(matrix.sum(axis=1), matrix.any(axis=1), atol=1e-6)
    spelled = [" ".join(map(tokenizer.id_to_token, subwords.ids[row > 0])) for row in matrix]
    return list(zip([word for row in walks for word in row], spelled, strict=True))


@pytest.mark.parametrize(
    ("texts", "expected"),
    [
        (["Oils, gas"], [("oils", "oil ##s"), ("gas", "gas")]),
        (
            ["Ça öil", "", "so\u0308up gas"],
            [("ça", "c ##a"), ("öil", "oil"), ("söup", "soup"), ("gas", "gas")],
        ),
        (
            ["👩‍👩‍👧 oil 👍🏽 gas"],
            [("👩‍👩‍👧", "[UNK]"), ("oil", "oil"), ("👍🏽", "[UNK]"), ("gas", "gas")],
        ),
        (["oil🦓gas"], [("oil", "[UNK]"), ("🦓", "[UNK]"), ("gas", "[UNK]")]),
        (["\ufeffİ’d ﬂour\ud800\r\ngas"], [("i'd", "i ' d"), ("flour", "flour"), ("gas", "gas")]),
        (["[SEP]"], [("sep", "s ##e ##p")]),
    ],
    ids=[
        "split",
        "accents",
        "emoji",
        "one subword for three words",
        "typography",
        "a special token",
    ],
)
def test_words_are_aligned_with_their_subwords(encoder, texts, expected):
    assert subwords_by_word(encoder.tokenizer, texts) == expected


def test_alignment_passes_over_stop_words_and_what_is_cut_off(encoder):
    found = subwords_by_word(encoder.tokenizer, ["the oils gas", "soup"], 2, stop_words=["the"])
    assert found == [("oils", "oil"), ("gas", ""), ("soup", "soup")]


@torch.no_grad()
def test_batches_and_chunks_equal_transformers_on_each_chunk_alone(encoder):
    lengths = np.array([3, 0, 65, 32, 1])  # 32 fit beside the two special tokens
    ids = np.random.default_rng(0).integers(5, 60, lengths.sum())
    expected = [
        encoder.model(torch.tensor([[2, *chunk, 3]])).last_hidden_state[0, 1:-1]
        for chunk in np.split(ids, np.cumsum([3, 21, 22, 22, 32]))
    ]
    assert_close(encoder(ids, lengths), torch.cat(expected), atol=1e-5, rtol=1e-4)


@pytest.mark.parametrize(
    ("params", "learns"),
    [
        ({"max_length": 40, "use_graph": False}, False),
        ({"max_length": None, "use_graph": False}, True),
        ({"max_length": 40, "node_features": "one_hot", "cv": 2}, True),
    ],
    ids=["truncated", "in chunks", "truncated, with the graph"],
)
@pytest.mark.usefixtures("_preloaded")
def test_the_end_of_a_long_text_is_read_in_chunks_or_by_the_graph(params, learns):
    def late(texts):
        return ["the " * 40 + f"{text} " * 6 for text in texts]

    assert (small(**params).fit(late(X), y).score(late(X_NEW), Y_NEW) > 0.6) == learns


@pytest.mark.parametrize("node_features", ["evidence", "one_hot"])
@pytest.mark.usefixtures("_preloaded")
def test_a_training_text_reads_no_edge_that_it_typed(node_features, monkeypatch):
    seen, epochs = [], training.training_epochs
    monkeypatch.setattr(
        training, "training_epochs", lambda *a, **k: seen.extend(a[0]) or epochs(*a, **k)
    )
    texts = [f"a{i} b{i} c{i}" for i in range(15)] * 2  # only a text's copy shares its edges
    model = brief(node_features=node_features, cv=3).fit(texts, np.arange(30) % 15 % 2)
    assert sum(len(training_set.target.y) for training_set in seen) == 30
    for training_set in seen:
        graph = training_set.texts.read(np.arange(len(training_set.target.y))).graph
        assert graph.hops[0].hop.matrix.nnz == 0 < training_set.texts.graph.edges.means.nnz
        assert graph.linear_scores is None or not np.ptp(graph.linear_scores, axis=0).any()
    assert model._fitted().model.stage.graph.edges.means.nnz == 15 * 4


def test_a_frozen_encoder_reads_each_text_once_and_does_not_change(encoder, monkeypatch):
    read, forward = [], Encoder.forward
    monkeypatch.setattr(Encoder, "forward", lambda *a, **k: read.extend(a[2]) or forward(*a, **k))
    frozen = brief(validation_fraction=0.2, max_epochs=2).fit(X, y)
    assert len(read) == len(X) + 24  # after training, eight of each class show whether it learnt
    tuned = brief(fine_tune=True, lr_schedule="constant")
    name, first = "embeddings.word_embeddings.weight", encoder.model.state_dict()
    assert_array_equal(frozen._state["model"]["encoder"]["weights"][name], first[name])
    # The classifier starts at zero, so only the second of the two steps reaches the encoder.
    moved = np.abs(
        tuned.fit(X, y)._state["model"]["encoder"]["weights"][name] - first[name].numpy()
    )
    assert 0.5 < moved.max() / tuned.encoder_learning_rate < 1.1
    assert not moved[4].any()  # [MASK] is never read, and the penalty spares it


@pytest.mark.usefixtures("_preloaded")
def test_each_part_takes_effect():
    parts = [{}, {"n_layers": 2}, {"n_bases": 1}, {"window": 3}, {"cv": 3}, {"dropout": 0.5}]
    parts += [{"node_features": "one_hot"}, {"max_length": 3}, {"use_graph": False, "cv": 5}]
    models = [small(**{"cv": 2, "batch_size": 45, **part}).fit(X, y) for part in parts]
    scores = np.array([model.decision_function(X_NEW) for model in models])
    assert (models[0].classes_[scores.argmax(axis=2)] == Y_NEW).mean(axis=1).min() > 0.65
    assert len(np.unique(scores, axis=0)) == len(parts)


@pytest.mark.parametrize("name", [field.name for field in fields(Constants)])
def test_a_model_predicts_with_the_constants_that_it_saved(name, trained):
    edited = copy.deepcopy(trained)
    constants = edited._state["model"]["architecture"]["constants"]
    constants[name] = np.multiply(constants[name], 3)
    assert not np.allclose(edited.decision_function(X_NEW), trained.decision_function(X_NEW))


@pytest.mark.parametrize(
    ("revision", "commit"), [(None, NEW_COMMIT), ("v1", OLD_COMMIT), (OLD_COMMIT, OLD_COMMIT)]
)
def test_a_revision_is_pinned_and_saved(revision, commit, hub_name, tmp_path):
    model = brief(encoder=hub_name, encoder_revision=revision).fit(X, y)
    shutil.rmtree(tmp_path / "models--tests--tiny")
    loaded = pickle.loads(pickle.dumps(model))
    assert loaded.encoder_revision_ == commit
    encoder = loaded._fitted().model.network("cpu").encoder
    assert encoder.model.embeddings.LayerNorm.bias.any() == (commit == NEW_COMMIT)
    assert ("petrol" in encoder.tokenizer.get_vocab()) == (commit == NEW_COMMIT)


def test_a_revision_that_does_not_exist_is_refused(hub_name):
    with pytest.raises(ValueError, match="could not be loaded at encoder_revision='v2'"):
        brief(encoder=hub_name, encoder_revision="v2").fit(X, y)


@pytest.mark.parametrize(
    ("cause", "ignored"),
    [
        ({"encoder": tiny_encoder.FOLDER}, {"encoder_revision": "v1"}),
        (
            {"use_graph": False, "cv": 5},
            {
                "window": 3,
                "cv": 3,
                "n_layers": 2,
                "n_bases": 2,
                "min_df": 3,
                "max_features": 2,
            },
        ),
    ],
    ids=["a folder", "no graph"],
)
def test_parameters_that_have_no_effect_are_refused(cause, ignored):
    model = brief(lr_schedule="constant", **cause).fit(X_NEW, Y_NEW)
    for name, value in ignored.items():
        with pytest.raises(ValueError, match=f"{name}={value!r} needs .*{next(iter(cause))}"):
            clone(model).set_params(**{name: value}).fit(X_NEW, Y_NEW)
    assert model.encoder_revision_ is None


def test_a_saved_model_needs_no_encoder_files(tmp_path):
    folder = shutil.copytree(tiny_encoder.FOLDER, tmp_path / "encoder")
    model = brief(encoder=folder, fine_tune=True).fit(X, y)
    shutil.rmtree(folder)
    loaded = pickle.loads(pickle.dumps(model))
    assert_array_equal(loaded.predict_proba(X_NEW), model.predict_proba(X_NEW))
    assert str(folder).encode() not in pickle.dumps(model._state)


def test_a_saved_encoder_that_lacks_a_weight_is_refused(trained):
    model = copy.deepcopy(trained)
    del model._state["model"]["encoder"]["weights"]["embeddings.LayerNorm.bias"]
    with pytest.raises(ValueError, match="lacks 1 of its weights"):
        model.predict(X)


def test_what_is_no_encoder_is_refused(tmp_path):
    for name in tmp_path, tmp_path / "absent", "not a name":
        with pytest.raises(ValueError, match=r"could not be loaded.*Hugging Face hub"):
            small(encoder=name).fit(X, y)


def test_a_folder_without_a_tokeniser_is_refused(tmp_path):
    for name in "config.json", "model.safetensors":
        shutil.copy(f"{tiny_encoder.FOLDER}/{name}", tmp_path)
    with pytest.raises(ValueError, match="has no tokeniser"):
        small(encoder=tmp_path).fit(X, y)


def test_an_encoder_with_no_limit_of_its_own_takes_its_tokenisers(tmp_path):
    folder = shutil.copytree(tiny_encoder.FOLDER, tmp_path / "encoder")
    config = XLNetConfig(vocab_size=200, d_model=8, n_layer=1, n_head=2, d_inner=8)
    XLNetModel(config).save_pretrained(folder)
    model = brief(encoder=folder).fit(X, y)
    assert model._state["model"]["encoder"]["limit"] == tiny_encoder.LIMIT
    assert model.score(X_NEW, Y_NEW) > 0.65


def test_a_rate_for_a_frozen_encoder_is_refused():
    with pytest.raises(ValueError, match="needs fine_tune=True"):
        small(encoder_learning_rate=0.01).fit(X, y)


def test_a_batch_keeps_each_words_own_subwords(encoder):
    settings = TextSettings()
    walks = tokenize_texts(["oil rose", "", "a goalkeeper won", "soup"], settings, None)
    texts = align_texts(walks, Vocabulary(["oil"]), encoder, max_length=5)
    batch = TextsInGraph(texts, np.array([3, 2, 1, 0]), None, None, 1).read(np.array([1, 2, 3, 0]))
    means = texts.alignment @ texts.subwords.ids
    assert_allclose(batch.alignment @ batch.subword_ids, means[[2, 3, 4, 0, 1, 5]])


def test_the_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "transformers", None)
    with pytest.raises(ImportError, match=r"bert extra.*pip install transformers"):
        small().fit(X, y)


@pytest.mark.download
def test_the_default_encoder_knows_words_that_the_training_texts_lack():
    model = RGCNBertClassifier(random_state=0).fit(X[:30], y[:30])
    assert len(model.encoder_revision_) == 40
    texts = ["petroleum drilling", "a pasta recipe", "the goalkeeper saved a penalty"]
    assert model.predict(texts).tolist() == ["energy", "food", "sport"]
    found = subwords_by_word(
        model._fitted().model.network("cpu").encoder.tokenizer, ["Naïve tokenisers 😀"]
    )
    assert found == [("naïve", "naive"), ("tokenisers", "token ##iser ##s"), ("😀", "[UNK]")]


@pytest.mark.parametrize("fine_tune", [False, True])
@pytest.mark.parametrize("able", [False, True])
@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
@pytest.mark.usefixtures("_preloaded")
def test_only_fit_is_in_mixed_precision(device, able, fine_tune, monkeypatch):
    monkeypatch.setattr(devices, "has_bfloat16", lambda device: able)
    kinds = set()

    def watch(module, inputs, output):
        if isinstance(module, BertIntermediate):
            kinds.add(output.dtype)

    with torch.nn.modules.module.register_module_forward_hook(watch):
        model = brief(fine_tune=fine_tune, device=device).fit(X[:9], y[:9])
        assert (torch.bfloat16 in kinds) == able  # fit ends by predicting a few texts
        kinds.clear()
        model.predict(X[:3])
        assert kinds == {torch.float32}


@pytest.mark.parametrize(
    "params", [{}, {"use_graph": False}, {"node_features": "one_hot"}], ids=str
)
def test_an_explanation_adds_up_to_the_log_ratio_of_the_probabilities(params):
    model = small(**params).fit(X, y)
    texts = ["The striker, of today's crude oil!", "garlic", "", "zzz"]
    probabilities = np.sort(model.predict_proba(texts), axis=1)
    explanations = model.explain(texts)
    for why, (*_, second, first) in zip(explanations, probabilities, strict=True):
        parts = why.word_scores.sum() + why.edge_scores.sum() + why.bias
        assert parts == pytest.approx(np.log(first / second), abs=2e-3)
    assert explanations[1].word_scores[0] > abs(explanations[1].bias)

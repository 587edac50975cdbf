"""A pretrained encoder as a second source of logits."""

import copy
import pickle
import shutil
from typing import ClassVar

import joblib
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
import tiny_encoder
from corpora import TOPICS, X_NEW, Y_NEW, X, noise, topical, y
from estimators import CLASSIFIERS
from numpy.testing import assert_allclose
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, StratifiedKFold

from sk_textgraph import DGoWClassifier
from sk_textgraph._data.classes import Classes
from sk_textgraph._linear.encoder import Encoder, regress

linear = CLASSIFIERS["linear"]
SYNONYMS = {"petrol": "energy", "supper": "food", "wicket": "sport"}
TOPIC_WORDS = {topic: word for word, topic in SYNONYMS.items()}
MEANINGS = SYNONYMS | {word: topic for topic, words in TOPICS.items() for word in words}


class Thesaurus:
    """Counts a text's words by topic, and knows some that no training text has."""

    seen: ClassVar[list[str]] = []

    def encode(self, texts):
        self.seen.extend(texts)
        topics = [[MEANINGS.get(word) for word in text.split()] for text in texts]
        return [[each.count(topic) for topic in TOPICS] + [0.1] for each in topics]


class Random:
    def encode(self, texts):
        return [np.random.default_rng(list(text.encode())).normal(size=64) for text in texts]


@pytest.fixture(scope="module", params=["linear", "dgow"])
def model(request):
    return CLASSIFIERS[request.param](encoder=Thesaurus()).fit(X, y)


def test_it_knows_words_that_no_training_text_had(model):
    assert pickle.loads(pickle.dumps(model)).predict(list(SYNONYMS)).tolist() == list(TOPICS)
    assert model.score(X_NEW, Y_NEW) == 1
    assert_allclose(model.predict_proba([""]), [[1 / 3] * 3], atol=1e-6)
    assert model.predict([]).shape == (0,)


def test_explanations_give_the_encoder_its_share(model):
    texts = ["petrol", "wicket wicket wicket wicket oil", X_NEW[0], ""]
    logits = np.sort(model.decision_function(texts))
    explanations = model.explain(texts)
    assert [why.label for why in explanations] == model.predict(texts).tolist()
    assert_allclose([why.score for why in explanations], logits[:, -1] - logits[:, -2], atol=1e-4)
    assert_allclose([why.remainder for why in explanations], 0, atol=1e-4)
    unknown = explanations[0]
    assert unknown.encoder_score == pytest.approx(unknown.score, abs=1e-4)
    assert "encoder +" in repr(unknown)
    assert explanations[2].to_frame()["score"].sum() == pytest.approx(explanations[2].score)


def test_coefficients_are_those_of_the_mix():
    model = linear(encoder=Thesaurus(), use_edges=False, use_subwords=False).fit(X, y)
    plain = linear(use_edges=False, use_subwords=False).fit(X, y)
    shares = [each.explain(["oil"], against="food")[0].word_scores[0] for each in (model, plain)]
    assert shares[0] / shares[1] == pytest.approx(model.coef_.max() / plain.coef_.max(), rel=1e-4)


def test_vectors_that_mean_nothing_do_no_harm_and_leak_nothing():
    assert linear(encoder=Random()).fit(X, y).score(X_NEW, Y_NEW) == 1
    texts, labels = noise(60)
    probabilities = linear(encoder=Random()).fit_predict_proba(texts, labels)
    assert np.mean(probabilities.argmax(axis=1) == labels) < 0.7


def test_it_goes_with_tags_tables_and_unlabelled_texts():
    pairs = [f"{a} {b}" for a, b in zip(X, X[::-1], strict=True)]
    tags = [{a, b} for a, b in zip(y, y[::-1], strict=True)]
    model = linear(encoder=Thesaurus()).fit([*X, *pairs], [*({each} for each in y), *tags])
    assert model.predict_proba(list(SYNONYMS)).argmax(axis=1).tolist() == [0, 1, 2]

    def rows(texts):
        return pd.DataFrame({"body": texts, "size": 1.5})

    model = linear(encoder=Thesaurus(), text_columns=["body"])
    model.fit(rows(X), y, X_unlabeled=rows(topical(120, seed=2)[0]))
    assert model.unlabeled_weight_ > 0
    assert model.predict(rows(list(SYNONYMS))).tolist() == list(TOPICS)


@pytest.mark.parametrize(
    "as_memory", [lambda path: path, lambda path: joblib.Memory(path, verbose=0)]
)
def test_a_search_encodes_only_its_first_test_fold_twice(as_memory, tmp_path):
    Thesaurus.seen.clear()
    cached = linear(encoder=Thesaurus(), memory=as_memory(tmp_path / "cache"))
    search = GridSearchCV(cached, {"window": [2, 3]}, cv=2).fit(X, y)
    # That fold is predicted before any fit has cached it.
    train, test = next(StratifiedKFold(2).split(X, y))
    twice = {X[i] for i in test} - {X[i] for i in train}
    assert sorted(Thesaurus.seen) == sorted([*set(X), *twice])
    expected = linear(encoder=Thesaurus(), **search.best_params_).fit(X, y).predict_proba(X_NEW)
    assert_allclose(search.predict_proba(X_NEW), expected, atol=1e-6)
    assert Encoder(Random(), tmp_path / "cache", "cpu")(X[:2]).shape == (2, 64)


def test_a_folder_keeps_its_own_pooling_and_prompt(tmp_path):
    from sentence_transformers import SentenceTransformer

    reference = SentenceTransformer(tiny_encoder.FOLDER, prompts={"Classification": "oil oil "})
    reference.save(str(tmp_path / "prompted"), create_model_card=False)
    expected = reference.encode(X[:5], prompt="oil oil ", normalize_embeddings=True)
    assert_allclose(Encoder(tmp_path / "prompted", None, "cpu")(X[:5]), expected, atol=1e-5)

    saved = pickle.dumps(linear(encoder=tmp_path / "prompted").fit(X, y))
    (tmp_path / "prompted").rename(tmp_path / "moved")
    with pytest.raises(ValueError, match="could not be loaded"):
        pickle.loads(saved).predict(X_NEW)
    assert pickle.loads(saved).set_params(encoder=tmp_path / "moved").score(X_NEW, Y_NEW) > 0.9
    for other in tiny_encoder.FOLDER, Thesaurus(), None:
        with pytest.raises(ValueError, match="not the encoder that this model was fitted with"):
            pickle.loads(saved).set_params(encoder=other).predict(X_NEW)


def test_prediction_reads_the_cache_and_never_writes(tmp_path):
    def contents():
        return {path: path.is_file() and path.read_bytes() for path in tmp_path.rglob("*")}

    encoder = Encoder(Thesaurus(), tmp_path / "a ?#% cache", "cpu")
    expected = encoder(["oil", "supper", "oil"])
    assert not contents()
    encoder.encode_for_fit(["oil"])
    before = contents()
    Thesaurus.seen.clear()
    assert_allclose(encoder(["oil", "supper", "oil"]), expected)
    assert Thesaurus.seen == ["supper"]
    assert contents() == before


def test_a_reloaded_model_writes_nothing(tmp_path):
    saved = pickle.dumps(linear(encoder=Thesaurus(), memory=tmp_path / "cache").fit(X, y))
    shutil.rmtree(tmp_path / "cache")
    assert pickle.loads(saved).score(X_NEW, Y_NEW) == 1
    assert not list(tmp_path.iterdir())


def test_a_tilde_in_memory_is_the_home_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.chdir(tmp_path)
    Encoder(Thesaurus(), "~/cache", "cpu").encode_for_fit(["oil"])
    assert [path.name for path in tmp_path.iterdir()] == ["home"]
    assert list((tmp_path / "home" / "cache").rglob("*.sqlite"))


@pytest.mark.parametrize("as_location", [str, lambda path: path], ids=["str", "Path"])
def test_clearing_a_memory_removes_the_vectors(as_location, tmp_path):
    memory = joblib.Memory(as_location(tmp_path), verbose=0)
    encoder = Encoder(Thesaurus(), memory, "cpu")
    Thesaurus.seen.clear()
    for _ in range(2):
        encoder.encode_for_fit(["oil"])
        encoder.encode_for_fit(["oil"])
        memory.clear(warn=False)
    assert Thesaurus.seen == ["oil", "oil"]


def test_copies_of_a_sentence_transformer_share_a_cache_and_other_models_do_not(tmp_path):
    from sentence_transformers import SentenceTransformer

    def n_caches_after(model):
        Encoder(model, tmp_path, "cpu").encode_for_fit(X[:3])
        return len(list(tmp_path.rglob("*.sqlite")))

    model = SentenceTransformer(tiny_encoder.FOLDER)
    same, tuned, prompted, shorter = (copy.deepcopy(model) for _ in range(4))
    next(tuned.parameters()).data[-1] += 1  # the vector of one rare subword
    prompted.prompts["oily"], prompted.default_prompt_name = "oil ", "oily"
    shorter.max_seq_length -= 1
    models = model, model, same, tuned, prompted, shorter
    assert [n_caches_after(each) for each in models] == [1, 1, 1, 2, 3, 4]


class Stateful(Random):
    def state_dict(self):
        return {"dtype": "int8"}


def test_an_encoder_whose_state_is_not_tensors_can_be_cached(tmp_path):
    assert Encoder(Stateful(), tmp_path, "cpu").encode_for_fit(X[:2]).shape == (2, 64)


class MeanOfWords:
    """Gives NaN for a text with no known word."""

    def encode(self, texts):
        counts = np.array(Thesaurus().encode(texts))[:, :-1]
        with np.errstate(invalid="ignore"):
            return counts / counts.sum(axis=1, keepdims=True)


def test_a_text_for_which_the_encoder_gives_nan_still_gets_a_row(tmp_path):
    encoder = Encoder(MeanOfWords(), tmp_path, "cpu")
    assert_allclose(encoder.encode_for_fit(["petrol", ""]), [[1, 0, 0], [0, 0, 0]])
    assert_allclose(encoder.encode_for_fit(["petrol", " "]), [[1, 0, 0], [0, 0, 0]])
    with pytest.warns(UserWarning, match="NaN or infinity for 1 of 2 texts"):
        assert_allclose(encoder(["zzz", "petrol"]), [[0, 0, 0], [1, 0, 0]])
    texts = [f"{text} {word}" for text, word in zip(X, map(TOPIC_WORDS.get, y), strict=True)]
    model = linear(encoder=MeanOfWords()).fit([*texts, ""], [*y, y[0]])
    assert_allclose(model.predict_proba([""]), [[1 / 3] * 3], atol=0.02)
    assert model.predict(["", "wicket"])[1] == "sport"


def test_a_lone_surrogate_still_gets_a_row(tmp_path):
    model = linear(encoder=tiny_encoder.FOLDER, memory=tmp_path)
    model.fit([*X, "oil \ud83d"], [*y, "energy"])
    assert model.predict([f"{X[0]} \udc00", X[1]]).tolist() == y[:2].tolist()


def test_loading_draws_progress_bars_only_if_verbose(capfd, caplog):
    caplog.set_level("INFO")
    Encoder(tiny_encoder.FOLDER, None, "cpu")(X[:2])
    assert capfd.readouterr() == ("", "")
    Encoder(tiny_encoder.FOLDER, None, "cpu", verbose=1)(X[:2])
    assert "100%" in capfd.readouterr().err


@pytest.mark.parametrize("device", ["cuda", "cuda:1"])
def test_a_model_for_a_gpu_predicts_where_there_is_none(device, monkeypatch):
    monkeypatch.setattr("torch.cuda.is_available", lambda: False)
    model = CLASSIFIERS["dgow"](encoder=tiny_encoder.FOLDER, device="cpu").fit(X, y)
    expected = model.predict_proba(X_NEW)
    reloaded = pickle.loads(pickle.dumps(model.set_params(device=device)))
    assert_allclose(reloaded.predict_proba(X_NEW), expected, atol=1e-4)


def test_a_text_is_cut_at_the_encoders_limit():
    start = "oil " * tiny_encoder.LIMIT
    cut, whole, other = Encoder(tiny_encoder.FOLDER, None, "cpu")([start, start + X[1], X[1]])
    assert_allclose(cut, whole, atol=1e-6)
    assert not np.allclose(cut, other, atol=1e-3)


@pytest.mark.gpu
def test_a_gpu_gives_the_same_vectors():
    on_gpu, on_cpu = (Encoder(tiny_encoder.FOLDER, None, device) for device in ("auto", "cpu"))
    assert_allclose(on_gpu(X), on_cpu(X), atol=1e-4)
    assert on_gpu._model.device.type == "cuda"


@pytest.mark.parametrize("result", [np.ones(90), np.ones((3, 2)), np.full((90, 2), np.nan)])
def test_a_broken_encoder_is_named(result):
    class Broken:
        def encode(self, texts):
            return result

    with pytest.raises(ValueError, match="a row of finite numbers for each text"):
        linear(encoder=Broken()).fit(X, y)


def test_a_change_of_encoder_is_noticed_after_a_prediction():
    model = linear(encoder=Thesaurus()).fit(X, y)
    model.predict(X_NEW)
    with pytest.raises(ValueError, match="not the encoder"):
        model.set_params(encoder=Random()).predict(X_NEW)


def test_vectors_may_be_sparse_or_zero():
    class Zeros:
        def encode(self, texts):
            return sp.csr_array((len(texts), 4))

    assert linear(encoder=Zeros()).fit(X, y, X_unlabeled=X_NEW).score(X_NEW, Y_NEW) == 1


def test_what_cannot_be_done_is_refused():
    with pytest.raises(ValueError, match="encoder must be a name or a folder"):
        linear(encoder=Thesaurus).fit(X, y)
    with pytest.raises(ValueError, match=r"encoder=.* needs node_features='evidence'"):
        DGoWClassifier.from_paper(encoder=Thesaurus()).fit(X, y)


def test_the_regression_is_scikit_learns():
    rng = np.random.default_rng(0)
    labels = np.arange(60) % 3
    inputs = (rng.normal(size=(60, 5)) + np.eye(5)[labels]).astype(np.float32)
    weights = rng.uniform(0.5, 1.5, 60)
    reference = LogisticRegression(C=15, fit_intercept=False, tol=1e-8).fit(inputs, labels, weights)
    assert_allclose(
        regress(inputs, Classes(np.arange(3), labels), weights), reference.coef_.T, atol=0.05
    )

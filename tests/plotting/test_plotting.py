"""The displays: what they draw, where, and that names appear as typed."""

import sys
from functools import cache, partial
from itertools import combinations

import numpy as np
import pytest
from corpora import TOPICS, X, y
from matplotlib import pyplot
from matplotlib.text import Text
from numpy.testing import assert_allclose
from sklearn.manifold import TSNE
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from sk_textgraph import DGoWClassifier, DiscriminativeGraphBuilder, LabelGCNClassifier, plotting

HARD = "$x^{$<b>"  # matplotlib cannot parse it as mathematics
TEXTS, LABELS = [text.replace("oil", HARD) for text in X], np.where(y == "energy", HARD, y)


@cache
def dgow():
    builder = DiscriminativeGraphBuilder(tokenizer=str.split)
    return make_pipeline(builder, DGoWClassifier(max_epochs=1, random_state=0)).fit(TEXTS, LABELS)


@cache
def gcn():
    model = LabelGCNClassifier(hidden_size=8, max_epochs=5, validation_fraction=0.2, random_state=0)
    return model.fit(TEXTS, LABELS)


DISPLAYS = {
    "graph": lambda **k: plotting.ClassGraphDisplay.from_estimator(dgow(), HARD, n_words=4, **k),
    "walk": lambda **k: plotting.WalkDisplay.from_estimator(dgow(), f"crude {HARD} goal", **k),
    "similarity": lambda **k: plotting.ClassSimilarityDisplay.from_texts(TEXTS, LABELS, **k),
    "accuracy": lambda **k: plotting.ClassAccuracyDisplay.from_estimator(
        dgow(), TEXTS, LABELS, y_train=LABELS, **k
    ),
    "embeddings": lambda **k: plotting.EmbeddingDisplay.from_estimator(
        gcn(), TEXTS, LABELS, n_texts=9, **k
    ),
    "training": lambda **k: plotting.TrainingCurveDisplay.from_estimator(gcn(), **k),
}


@pytest.mark.parametrize("name", DISPLAYS)
def test_each_display_draws_where_it_is_told(name, monkeypatch):
    # Where t-SNE puts the points is not checked, so it takes the fewest steps that it allows.
    monkeypatch.setattr("sk_textgraph.plotting._embeddings.TSNE", partial(TSNE, max_iter=250))
    display = DISPLAYS[name]()
    display.figure_.canvas.draw()
    assert name == "training" or HARD in [text.get_text() for text in display.figure_.findobj(Text)]
    figure, (mine, other) = pyplot.subplots(2)
    again = DISPLAYS[name](ax=mine)
    assert again.figure_ is figure
    assert all(ax.has_data() for ax in np.ravel(again.ax_))
    assert not other.has_data()
    if np.size(display.ax_) == 1:
        assert again.ax_ is mine
    else:
        axes = pyplot.subplots(1, np.size(display.ax_))[1]
        assert list(display.plot(axes).ax_) == list(axes)
        assert all(ax.has_data() for ax in axes)
    with pytest.raises(ValueError, match="ax holds 3"):
        display.plot([other] * 3)


def test_the_graph_is_around_the_strongest_words():
    display = plotting.ClassGraphDisplay.from_estimator(dgow(), "food", n_words=6, n_edges=5)
    bold = {text.get_text() for text in display.ax_.texts if text.get_fontweight() == "bold"}
    assert bold == set(TOPICS["food"])
    assert len(display.ax_.lines) == 5


def test_a_walks_edges_are_solid_and_its_strongest_stretch_is_shown():
    display = plotting.WalkDisplay.from_estimator(dgow(), "zz " * 40 + X[1], max_words=8)
    why = display.explanation
    for side, ax in enumerate(display.ax_):
        sources = [line.get_ydata()[0] for line in ax.lines]
        assert [line.get_ls() == "-" for line in ax.lines] == why.in_graph[sources, side].tolist()
    assert len(sources) == 7
    assert why.totals.argmax() in range(sources[0], sources[0] + 8)
    assert not plotting.WalkDisplay.from_estimator(dgow(), "").ax_[0].lines


def test_a_pipelines_earlier_steps_are_applied():
    body = FunctionTransformer(lambda texts: [text.split("|")[-1] for text in texts])
    model = make_pipeline(body, DGoWClassifier(max_epochs=1, random_state=0)).fit(X, y)
    ax = pyplot.figure().add_axes((0, 0, 1, 1))
    display = plotting.WalkDisplay.from_estimator(model, "coach league goal|oil", ax=ax)
    assert display.explanation.label == "energy"


def test_displays_look_inside_searches_and_pipelines():
    body = FunctionTransformer(lambda texts: [text.split("|")[-1] for text in texts])
    inner = GridSearchCV(DGoWClassifier(max_epochs=1, cv=2, random_state=0), {}, cv=2)
    search = GridSearchCV(make_pipeline(body, inner), {}, cv=2)
    with pytest.raises(ValueError, match="has no best_estimator_"):
        plotting.TrainingCurveDisplay.from_estimator(search)
    search.fit(X, y)
    walk = plotting.WalkDisplay.from_estimator(search, "coach league goal|oil")
    assert walk.explanation.text == "oil"
    assert plotting.ClassGraphDisplay.from_estimator(search, "food").edges
    assert plotting.TrainingCurveDisplay.from_estimator(search).history


def accuracy_display(n_classes, ax=None):
    rng = np.random.default_rng(0)
    sizes = (2 ** rng.uniform(0, 11, n_classes)).astype(int)
    accuracies = np.minimum(rng.uniform(0.3, 1.4, n_classes), 1)
    names = [f"class-{i}" for i in range(n_classes)]
    display = plotting.ClassAccuracyDisplay(sizes, accuracies, names).plot(ax)
    display.figure_.canvas.draw()
    return display


def overlap(texts):
    boxes = [Text.get_window_extent(text) for text in texts]
    return any(a.overlaps(b) for a, b in combinations(boxes, 2))


@pytest.mark.parametrize(("n_classes", "n_named"), [(12, 12), (52, 5)])
def test_points_are_named_while_the_names_can_be_read(n_classes, n_named):
    display = accuracy_display(n_classes, pyplot.subplots(figsize=(7, 4.5))[1])
    worst = np.argsort(display.accuracies)[:n_named]
    placed = {text.get_text(): tuple(text.xy) for text in display.ax_.texts}
    assert placed == {f"class-{i}": (display.sizes[i], 100 * display.accuracies[i]) for i in worst}
    assert not overlap(display.ax_.texts)


@pytest.mark.parametrize("n_classes", [13, 30, 100])
def test_many_classes_get_a_row_each(n_classes):
    display = accuracy_display(n_classes)
    ticks = display.ax_.get_yticklabels()
    order = [int(tick.get_text().split()[0].removeprefix("class-")) for tick in ticks]
    assert display.sizes[order].tolist() == sorted(display.sizes, reverse=True)
    expected = np.transpose([100 * display.accuracies[order], range(n_classes)])
    assert_allclose(display.ax_.collections[0].get_offsets(), expected)
    assert not overlap(ticks)


def test_the_curves_are_the_history():
    loss, accuracy = plotting.TrainingCurveDisplay.from_estimator(gcn()).ax_
    assert_allclose(loss.lines[1].get_ydata(), [row["valid_loss"] for row in gcn().history_])
    assert accuracy.lines[0].get_ydata()[-1] == 100 * gcn().history_[-1]["valid_acc"]


def test_what_cannot_be_drawn_is_refused(monkeypatch):
    with pytest.raises(TypeError, match="needs a fitted LabelGCNClassifier"):
        plotting.EmbeddingDisplay.from_estimator(dgow(), TEXTS, LABELS)
    with pytest.raises(ValueError, match="history_ is empty"):
        plotting.TrainingCurveDisplay.from_estimator(DGoWClassifier().fit(X[:3], y[:3]))
    monkeypatch.setitem(sys.modules, "matplotlib.pyplot", None)
    with pytest.raises(ImportError, match="pip install matplotlib"):
        DISPLAYS["training"]()

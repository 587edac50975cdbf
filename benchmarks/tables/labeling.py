"""How many labels ``select_to_label`` saves, and how long it takes.

The training texts are the pool, and their labels stand in for a person's. Each round refits
``LinearDGoWClassifier()`` to the labelled texts alone, and chooses the next batch with it. Figures
are mean test accuracies of five draws. The labels needed are read off that mean curve, between
the two rounds where it first reaches the accuracy of 1,000 random labels. Times are processor
seconds on one thread, for the first 50 words of IMDB's reviews.
"""

import numpy as np

from benchmarks.corpora import read_texts
from benchmarks.markdown import table
from benchmarks.measuring import peak_gb, processor_timed
from benchmarks.store import Store, figure
from sk_textgraph import LinearDGoWClassifier, select_to_label

CORPORA = ["r8", "banking77", "hwu64", "wiki_events"]
SIZES = [50, 100, 150, 200, 300, 400, 500, 600, 700, 800, 900, 1000]  # labels after each round
N_DRAWS = 5

store = Store("labeling")


def measure_curves(name, how):
    X, y, X_test, y_test = read_texts(name)
    X, y = np.array(X, object), np.array(y)
    curves = []
    for seed in range(N_DRAWS):
        rng = np.random.default_rng(seed)
        shuffled = rng.permutation(len(y))
        rows, model, accuracies = shuffled[:0], None, []
        for size in SIZES:
            if how == "random":
                rows = shuffled[:size]
            else:
                batch = select_to_label(X, size - len(rows), model, exclude=rows, random_state=rng)
                rows = np.append(rows, batch)
            model = LinearDGoWClassifier(random_state=seed, n_jobs=1).fit(X[rows], y[rows])
            accuracies.append(round(100 * model.score(X_test, y_test), 2))
        curves.append(accuracies)
    return {"accuracy": curves}


def mean_curve(name, how):
    curves = figure(store.get(f"{name}/{how}", measure_curves, name, how), "accuracy")
    return np.broadcast_to(curves, (N_DRAWS, len(SIZES))).mean(axis=0)


def labels_to_reach(accuracy, curve):
    """Return where a curve first reaches an accuracy, or NaN if it never does."""
    reached = np.flatnonzero(curve >= accuracy)
    if not len(reached):
        return np.nan
    rounds = slice(max(reached[0] - 1, 0), reached[0] + 1)
    return np.interp(accuracy, curve[rounds], SIZES[rounds])


def saving():
    random, chosen = ([mean_curve(name, how) for name in CORPORA] for how in ("random", "chosen"))
    rows = {}
    for size in 100, 300, 1000:
        at = SIZES.index(size)
        pairs = [(one[at], other[at]) for one, other in zip(random, chosen, strict=True)]
        rows[f"accuracy with {size:,} labels, %: random / chosen"] = [
            f"{one:.1f} / {other:.1f}" for one, other in [*pairs, np.mean(pairs, axis=0)]
        ]
    needed = [labels_to_reach(one[-1], other) for one, other in zip(random, chosen, strict=True)]
    rows["labels needed to match 1,000 random ones"] = [
        f"{each:.0f}" for each in [*needed, np.mean(needed)]
    ]
    table("`LinearDGoWClassifier()`", [*CORPORA, "mean"], rows)


def measure_cost(n_texts):
    """Each text joins the halves of two reviews' openings, so that all of a million differ."""
    reviews, y, _, _ = read_texts("imdb")
    rng = np.random.default_rng(0)
    openings = [review.split()[:50] for review in reviews]
    heads, tails = ([" ".join(words[at : at + 25]) for words in openings] for at in (0, 25))
    pairs = rng.integers(len(y), size=(n_texts, 2))
    texts = [f"{heads[one]} {tails[other]}" for one, other in pairs.tolist()]
    del reviews, openings
    labels = [y[row] for row in pairs[:500, 0]]
    model = LinearDGoWClassifier(random_state=0, n_jobs=1).fit(texts[:500], labels)
    select_to_label(texts[:5000], 10, model)  # this loads the compiled code
    return {
        "first_s": processor_timed(select_to_label, texts, 100, random_state=0)[1],
        "later_s": processor_timed(select_to_label, texts, 100, model, exclude=range(500))[1],
        "peak_gb": peak_gb(),
    }


def cost():
    rows = {}
    for n_texts in 20_000, 1_000_000:
        one = store.get(f"cost/{n_texts}", measure_cost, n_texts)
        rows[f"{n_texts:,}"] = [f"{figure(one, k):.1f}" for k in ("first_s", "later_s", "peak_gb")]
    columns = ["with no model, s", "with the linear model, s", "the process's peak memory, GB"]
    table("Choosing 100 texts from", columns, rows)


TABLES = [saving, cost]

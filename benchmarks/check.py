"""A short run of the comparison, which flags a loss of accuracy or speed. It stores nothing."""

import numpy as np

from benchmarks.fitting import lead
from benchmarks.store import stored_only
from benchmarks.tables import compare

CORPORA = [name for name in compare.CORPORA if name not in ("20ng", "imdb")]
OURS = [compare.DEFAULT, compare.LINEAR]
MOST_POINTS_LOST = 0.25  # on the mean, which another processor's rounding moves as a seed does
MOST_SLOWDOWN = 1.25  # of a ratio to the peer


def losses(now, stored):
    """Yield what has got worse. Each argument holds a result by model, and then by corpus."""

    def ratio(results, title, key):
        ours, peer = (sum(x[key] for x in results[each].values()) for each in (title, compare.PEER))
        return ours / peer

    for title in OURS:
        pairs = {name: (result, stored[title][name]) for name, result in now[title].items()}
        for name, (new, old) in pairs.items():
            if lead(new, old) < 0:
                yield f"{title} on {name}: {new['accuracy']:.2f}%, down from {old['accuracy']:.2f}%"
        lost = np.mean([old["accuracy"] - new["accuracy"] for new, old in pairs.values()])
        if lost > MOST_POINTS_LOST:
            yield f"{title}: the mean accuracy is down by {lost:.2f} points"
        for key, work in {"fit_s": "fitting", "predict_s": "predicting"}.items():
            new, old = ratio(now, title, key), ratio(stored, title, key)
            if new > MOST_SLOWDOWN * old:
                yield f"{title}: {work} takes {new:.3f} of the SVM's time, up from {old:.3f}"


def run():
    titles = [*OURS, compare.PEER]
    with stored_only() as asked:
        stored = {each: {name: compare.result(name, each) for name in CORPORA} for each in titles}
    if not all(asked.values()):
        return "Some results are not stored yet. First run: python -m benchmarks compare"
    now = {title: {} for title in titles}
    for name in CORPORA:
        for title in titles:
            now[title][name] = result = compare.measure(name, title)
            print(
                f"{name:12}{result['accuracy']:6.2f}%{result['fit_s']:6.1f} s  {title}", flush=True
            )
    found = list(losses(now, stored))
    print("", *found or ["No loss of accuracy or speed."], sep="\n")
    return int(bool(found))

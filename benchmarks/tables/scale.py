"""How time and memory grow in one process, on generated texts.

Past 30,000 texts the default builds fewer folds, so its time grows more slowly than the corpus
until it builds only one. Streaming is ``predict_proba``'s memory beyond its input and output.
"""

import threading
from string import ascii_lowercase

import numpy as np
import psutil

from benchmarks.markdown import table
from benchmarks.measuring import peak_gb, timed
from benchmarks.store import Store
from sk_textgraph import DGoWClassifier

N_WORDS, N_TOPIC_WORDS = 200_000, 500

store = Store("scale")


def generate(n_texts, length, n_classes, seed=0):
    """Zipf-distributed words, of which about four a text come from a list of the class's own."""
    language, rng = np.random.default_rng(0), np.random.default_rng([1, seed])
    letters = language.choice(list(ascii_lowercase), (N_WORDS, 10)).tolist()
    sizes = language.integers(3, 11, N_WORDS)
    words = np.array(["".join(row[:n]) for row, n in zip(letters, sizes, strict=True)], object)
    topics = language.integers(50, 20_000, (n_classes, N_TOPIC_WORDS))

    def zipf(n_ranks, size):
        ends = np.cumsum(1 / np.arange(1, n_ranks + 1))
        return np.searchsorted(ends, rng.random(size) * ends[-1])

    texts, y = [], rng.integers(n_classes, size=n_texts)
    for labels in np.array_split(y, n_texts // 5000 + 1):
        lengths = rng.integers(length // 2, length * 3 // 2 + 1, len(labels))
        ids, owners = zipf(N_WORDS, lengths.sum()), np.repeat(labels, lengths)
        topical = np.flatnonzero(rng.random(len(ids)) < 4 / length)
        ids[topical] = topics[owners[topical], zipf(N_TOPIC_WORDS, len(topical))]
        texts += map(" ".join, np.split(words[ids], np.cumsum(lengths)[:-1]))
    return texts, y


def measure_fit(*shape):
    X, y = generate(*shape)
    model = DGoWClassifier(random_state=0).fit(X[:100], y[:100] % 2)  # imports and compiles
    result = {"fit_s": timed(model.fit, X, y)[1], "peak_gb": peak_gb()}
    return result | {"accuracy": 100 * model.score(*generate(2000, *shape[1:], seed=1))}


def measure_streaming():
    model = DGoWClassifier(random_state=0).fit(*generate(10_000, 12, 20))
    X, process, done = generate(1_000_000, 12, 20, seed=1)[0], psutil.Process(), threading.Event()
    model.predict(X[:10])
    sizes = [process.memory_info().rss]

    def watch():
        while not done.wait(0.02):
            sizes.append(process.memory_info().rss)

    threading.Thread(target=watch, daemon=True).start()
    probabilities, seconds = timed(model.predict_proba, X)
    done.set()
    return {"predict_s": seconds, "added_mb": (max(sizes) - sizes[0] - probabilities.nbytes) / 1e6}


def texts():
    rows = {}
    for shape in (25_000, 100, 20), (250_000, 100, 20):
        name = "{:,} texts of {} tokens, {:,} classes".format(*shape)
        rows[name] = [f"{x:.3g}" for x in store.get(name, measure_fit, *shape).values()]
    table("More texts", ["fit, s", "peak memory, GB", "accuracy, %"], rows)


def streaming():
    result = store.get("streaming", measure_streaming)
    print("A million short texts: {predict_s:.0f} s, adding {added_mb:.0f} MB.\n".format(**result))


TABLES = [texts, streaming]

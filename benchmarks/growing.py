"""Synthetic texts of about 50 words in 20 classes, whose vocabulary never stops growing.

Words follow Zipf's law, with a steeper tail past the 20,000th as in English, so their number grows
as the root of the corpus. About four words a text come from a list of its class's own.
"""

import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

LENGTH, N_CLASSES = 50, 20
N_COMMON, N_TOPIC_WORDS = 20_000, 500
TEXTS_IN_A_FILE = 50_000
# Each letter about as often as English has it.
LETTERS = np.frombuffer(
    b"eeeeeeeettttttaaaaaoooooiiiinnnnsssshhhrrrrdddlllccuummwfgypbvkx", np.uint8
)
FOLDER = Path(tempfile.gettempdir(), "sk_textgraph_growing")


def spell(ranks):
    """Give each rank its letters. Rarer words are longer."""
    hashes = (ranks[:, None] * 12 + np.arange(1, 13)).astype(np.uint64)
    for _ in range(3):
        hashes = (hashes ^ hashes >> np.uint64(29)) * np.uint64(0x9E3779B97F4A7C15)
    letters = LETTERS[hashes >> np.uint64(58)]
    lengths = np.minimum(2 + 1.3 * np.log10(ranks + 1) + ranks % 3 / 2, 12).astype(int)
    letters[np.arange(12) >= lengths[:, None]] = 0
    return pa.array([word.decode() for word in letters.view("S12").ravel().tolist()])


def generate(n_texts, seed, n_classes=N_CLASSES):
    rng = np.random.default_rng([1, seed])
    topics = np.random.default_rng(0).integers(50, N_COMMON, (n_classes, N_TOPIC_WORDS))
    ends = np.cumsum(1 / np.arange(1, N_COMMON + 1))

    labels = rng.integers(n_classes, size=n_texts)
    lengths = rng.integers(LENGTH // 2, LENGTH * 3 // 2 + 1, n_texts)
    ranks = np.searchsorted(ends, rng.random(lengths.sum()) * (ends[-1] + 1))
    is_rare = ranks == N_COMMON
    ranks[is_rare] = N_COMMON / (1 - rng.random(is_rare.sum()))
    topical = np.flatnonzero(rng.random(len(ranks)) < 4 / LENGTH)
    chosen = np.searchsorted(ends, rng.random(len(topical)) * ends[N_TOPIC_WORDS - 1])
    ranks[topical] = topics[np.repeat(labels, lengths)[topical], chosen]

    rare, places = np.unique(ranks[ranks >= N_COMMON], return_inverse=True)
    ranks[ranks >= N_COMMON] = N_COMMON + places
    words = spell(np.append(np.arange(N_COMMON), rare)).take(ranks)
    texts = pc.binary_join(pa.ListArray.from_arrays(np.append(0, np.cumsum(lengths)), words), " ")
    return pa.table({"text": texts, "label": labels})


def parquet_files(n_texts):
    """Write the files that are not there yet. A smaller corpus is the start of a larger one."""
    FOLDER.mkdir(exist_ok=True)
    paths = [FOLDER / f"{number}.parquet" for number in range(n_texts // TEXTS_IN_A_FILE)]
    for number, path in enumerate(paths, start=1):
        if not path.exists():
            pq.write_table(generate(TEXTS_IN_A_FILE, number), path.with_suffix(".draft"))
            path.with_suffix(".draft").replace(path)
    return paths


def held_out():
    table = generate(20_000, 0)
    return table["text"].to_pylist(), table["label"].to_numpy()

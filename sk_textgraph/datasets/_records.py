"""The shape that every corpus is given."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from sklearn.model_selection import train_test_split
from sklearn.utils import Bunch


class Record(NamedTuple):
    text: str
    label: str
    split: str  # "train" or "test"


def split_records(texts: Sequence[str], labels: Sequence[str], test_size: float) -> list[Record]:
    """Make a fixed stratified split of a corpus that has none, keeping its order."""
    rows = np.arange(len(texts))
    parts = train_test_split(rows, stratify=labels, test_size=test_size, random_state=0)
    return [
        Record(texts[row], labels[row], split)
        for split, part in zip(("train", "test"), parts, strict=True)
        for row in sorted(part)
    ]


def to_bunch(records: Sequence[Record], description: str) -> Bunch:
    bunch = Bunch(DESCR=description)
    for split in "train", "test":
        part = [record for record in records if record.split == split]
        bunch[f"X_{split}"] = [record.text for record in part]
        bunch[f"y_{split}"] = np.array([record.label for record in part])
    return bunch

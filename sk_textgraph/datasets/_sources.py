"""Where each benchmark corpus comes from, and how its files are laid out."""

import csv
import re
import tarfile
import zipfile
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
from sklearn.datasets import fetch_20newsgroups
from sklearn.model_selection import train_test_split

_SPLITS = ("train", "test")
_TEXT_GCN = (
    "https://raw.githubusercontent.com/yao8839836/text_gcn/"
    "962223652e9bb164ac2d83cd09fc7b8845ce860b/data"
)
_POLYAI = (
    "https://raw.githubusercontent.com/PolyAI-LDN/task-specific-datasets/"
    "57ec275d8078af65b7731c2a98be812d844a6d6b/banking_data"
)
_REUTERS = (
    "Newswire from Reuters-21578, Distribution 1.0, labelled by Reuters Ltd. and Carnegie Group. "
    "The subset is Ana Cardoso-Cachopo's. For research only."
)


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


@dataclass(frozen=True)
class Source:
    """Where a corpus is published, how to read it, and what it should hold."""

    description: str
    base_url: str
    files: dict[str, str | None]  # name: sha256, where one is published
    read: Callable[[Path, "Source"], list[Record]]  # given the folder of downloaded files
    counts: tuple[int, int, int]  # training texts, test texts, classes
    fetcher: Callable[..., object] | None = None  # scikit-learn's, if that does the download


def _lines(path: Path, encoding: str) -> list[str]:
    return [line.decode(encoding).strip() for line in path.read_bytes().splitlines()]


def _archive(folder: Path, source: Source) -> Path:
    """Return the path of a source's only file."""
    (name,) = source.files
    return folder / name


def _members(folder: Path, source: Source, pattern: str) -> Iterator[tuple[tuple[str, ...], bytes]]:
    """Yield the pattern's groups and the content of matching files. Nothing is extracted."""
    with tarfile.open(_archive(folder, source)) as archive:
        for member in archive:
            match = re.search(pattern, member.name)
            if not match or not member.isfile():
                continue
            file = archive.extractfile(member)
            if file is not None:
                yield match.groups(), file.read()


def _read_reuters(folder: Path, source: Source) -> list[Record]:
    records = []
    for split in _SPLITS:
        for line in _lines(folder / f"{split}.txt", "ascii"):
            label, _, text = line.partition("\t")
            records.append(Record(text.strip(), label, split))
    return records


def _read_mr(folder: Path, source: Source) -> list[Record]:
    names = {"0": "negative", "1": "positive"}
    records = []
    for split in _SPLITS:
        texts = _lines(folder / f"text_{split}.txt", "cp1252")
        labels = _lines(folder / f"label_{split}.txt", "cp1252")
        for text, label in zip(texts, labels, strict=True):
            records.append(Record(text, names[label], split))
    return records


def _read_banking77(folder: Path, source: Source) -> list[Record]:
    records = []
    for split in _SPLITS:
        with (folder / f"{split}.csv").open(encoding="utf-8", newline="") as file:
            records += [Record(row["text"], row["category"], split) for row in csv.DictReader(file)]
    return records


def _read_20ng(folder: Path, source: Source) -> list[Record]:
    records = []
    for split in _SPLITS:
        part = fetch_20newsgroups(data_home=folder, subset=split, download_if_missing=False)
        for text, target in zip(part.data, part.target, strict=True):
            records.append(Record(text, part.target_names[target], split))
    return records


def _read_imdb(folder: Path, source: Source) -> list[Record]:
    members = _members(folder, source, r"aclImdb/(train|test)/(neg|pos)/(\d+)_\d+\.txt$")
    rows = sorted((label, int(number), split, text) for (split, label, number), text in members)
    return [Record(text.decode(), label, split) for label, _, split, text in rows]


def _read_ohsumed(folder: Path, source: Source) -> list[Record]:
    members = sorted(_members(folder, source, r"(?:^|/)(train|test)(?:ing)?/(C\d+)/(\d+)$"))
    # An abstract is filed once under each of its categories.
    n_categories = Counter(number for (_, _, number), _ in members)
    return [
        Record(text.decode("latin-1").strip(), label, split)
        for (split, label, number), text in members
        if n_categories[number] == 1
    ]


def _read_bbc(folder: Path, source: Source) -> list[Record]:
    texts = []
    labels = []
    with zipfile.ZipFile(_archive(folder, source)) as archive:
        for name in sorted(archive.namelist()):
            match = re.fullmatch(r"bbc/(\w+)/\d+\.txt", name)
            if match:
                # This one article is not valid UTF-8.
                encoding = "latin-1" if name == "bbc/sport/199.txt" else "utf-8"
                texts.append(archive.read(name).decode(encoding))
                labels.append(match[1])
    _, n_test, _ = source.counts
    return split_records(texts, labels, n_test)


SOURCES = {
    "r8": Source(
        _REUTERS,
        f"{_TEXT_GCN}/R8",
        {
            "train.txt": "3ed60c905aaa95b96c3fc4afb6d14ad2e20106c59c5b9dda950dcb3075eecfbe",
            "test.txt": "2ba368c42e6808bc3dc68b8f7879eb07a2810ed137f0b304e2213b689677e561",
        },
        _read_reuters,
        (5485, 2189, 8),
    ),
    "r52": Source(
        _REUTERS,
        f"{_TEXT_GCN}/R52",
        {
            "train.txt": "eb5ded0417d5e99167394e78cd7da15c79ab610ce294237471d62cb253ef4103",
            "test.txt": "3524681b4e016359c946847e4201deb61ba8b760f4687b2611fcaa4ec167da3c",
        },
        _read_reuters,
        (6532, 2568, 52),
    ),
    "ohsumed": Source(
        "MEDLINE abstracts that have a single disease category (Hersh et al., 1994).",
        "http://disi.unitn.it/moschitti/corpora",
        {"ohsumed-first-20000-docs.tar.gz": None},
        _read_ohsumed,
        (3357, 4043, 23),
    ),
    "mr": Source(
        "Sentences from film reviews, labelled by sentiment (Pang and Lee, 2005).",
        f"{_TEXT_GCN}/mr",
        {
            "text_train.txt": "489977e84cd6d57d0ab591b2ef733705ae48a959c7c736f57baca520a0894624",
            "text_test.txt": "aedd6f56eb6e48ba1ca5f960fbbf3c88dde0abddfb65bae7e13e39de69856676",
            "label_train.txt": "907aa5c98d29cb760f81077d185ef27411cb1eac58be5eb5f564f8d23339a3ca",
            "label_test.txt": "91d53aef668fc3c7168d9a75ed0d58223c70b6fdadb10d3776f9daa3ca94e2f8",
        },
        _read_mr,
        (7108, 3554, 2),
    ),
    "20ng": Source(
        "Posts to 20 newsgroups (Ken Lang, 1995), split by date, with their headers.",
        "",
        {},
        _read_20ng,
        (11314, 7532, 20),
        fetcher=fetch_20newsgroups,
    ),
    "bbc": Source(
        "BBC news articles by section (Greene and Cunningham, 2006), in a split of our own. "
        "The BBC's copyright; for non-commercial research.",
        "http://mlg.ucd.ie/files/datasets",
        {"bbc-fulltext.zip": None},
        _read_bbc,
        (1225, 1000, 5),
    ),
    "imdb": Source(
        "Film reviews labelled by sentiment (Maas et al., 2011, who ask to be cited).",
        "https://ai.stanford.edu/~amaas/data/sentiment",
        {"aclImdb_v1.tar.gz": "c40f74a18d3b61f90feba1e17730e0d38e8b97c05fde7008942e91923d1658fe"},
        _read_imdb,
        (25000, 25000, 2),
    ),
    "banking77": Source(
        "Customers' banking queries, labelled by intent (Casanueva et al., 2020). CC BY 4.0.",
        _POLYAI,
        {
            "train.csv": "b06e26ac675513959a63135f11b94ea7786ed02da65db93a5650d8838cbc664b",
            "test.csv": "d12d6e3bc4c3103966ae786dc435913c0c563dfa328f5a3646d0e62cfeeb474d",
        },
        _read_banking77,
        (10003, 3080, 77),
    ),
}

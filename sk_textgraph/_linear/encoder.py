"""Encoding texts with a pretrained encoder, through an optional cache on disk."""

import os
import sqlite3
import threading
from contextlib import closing
from functools import cached_property
from hashlib import blake2b
from pathlib import Path
from typing import Any

import joblib
import numpy as np
import scipy.sparse as sp
from sklearn.preprocessing import normalize

from sk_textgraph._base import parameters as rules
from sk_textgraph._utils.runtime import loading_bars, require, warn

_PATH = rules.instance("a name or a folder", str, os.PathLike)
ENCODER_RULES = {
    "encoder": _PATH
    | rules.Rule(
        "an object with an encode method",
        lambda v: hasattr(v, "encode") and not isinstance(v, type),
    )
    | rules.NONE,
    "memory": rules.instance("a folder or a joblib.Memory", str, os.PathLike, joblib.Memory)
    | rules.NONE,
}
_PROBE = "Oil prices rose, and a late goal won the match."
# An encoder uses every core itself, and its tokeniser cannot be shared between threads.
_ONE_AT_A_TIME = threading.Lock()
_CONTRACT = "encoder.encode must give a row of finite numbers for each text."
_CACHE_TIMEOUT = 600  # seconds to wait while another process writes


class Encoder:
    """Turns texts into unit vectors. A name or a folder is loaded by sentence-transformers."""

    def __init__(self, source: Any, memory: Any, device: str, verbose: int = 0) -> None:
        self.parameters = source, memory
        self.is_named = _PATH.accepts(source)
        self.source = os.fspath(source) if self.is_named else source
        self.device = device
        self.verbose = verbose
        self.cache_folder = memory.location if isinstance(memory, joblib.Memory) else memory

    def is_for(self, source: Any, memory: Any) -> bool:
        return source is self.parameters[0] and memory is self.parameters[1]

    @cached_property
    def probe(self) -> np.ndarray | None:
        """A fixed text's vector, which shows whether a name still means the same model."""
        return self._encode([_PROBE])[0] if self.is_named else None

    def encode_for_fit(self, texts: list[str]) -> np.ndarray:
        """Return a vector for each training text, and add the new ones to the cache."""
        vectors = self._vectors(texts, is_fit=True)
        if np.isnan(vectors).all():
            raise ValueError(f"{_CONTRACT} It gave NaN or infinity for all {len(texts)} texts.")
        return _zero_failed_rows(vectors, texts)

    def __call__(self, texts: list[str]) -> np.ndarray:
        """Return a vector for each text to predict. The cache is read, and never written."""
        return _zero_failed_rows(self._vectors(texts, is_fit=False), texts)

    def _vectors(self, texts: list[str], is_fit: bool) -> np.ndarray:
        distinct = list(dict.fromkeys(texts))
        by_text = {} if self._cache is None else self._cache.read(distinct)
        missing = [text for text in distinct if text not in by_text]
        if missing:
            encoded = dict(zip(missing, self._encode(missing), strict=True))
            if is_fit and self._cache is not None:
                self._cache.write(encoded)
            by_text.update(encoded)
        return np.array([by_text[text] for text in texts])

    def _encode(self, texts: list[str]) -> np.ndarray:
        """Return a unit vector for each text, or a row of NaN where the encoder's is not finite."""
        # Tokenisers refuse a lone surrogate, so it becomes a question mark.
        texts = [text.encode(errors="replace").decode() for text in texts]
        # By default, sentence-transformers draws a bar whenever logging is at the INFO level.
        options = {"show_progress_bar": False} if self.is_named else {}
        with _ONE_AT_A_TIME:
            encoded = self._model.encode(texts, **options)
        vectors = np.asarray(encoded.toarray() if sp.issparse(encoded) else encoded, np.float32)
        if vectors.ndim != 2 or len(vectors) != len(texts):
            raise ValueError(
                f"{_CONTRACT} For {len(texts)} texts it gave an array of shape {vectors.shape}."
            )
        is_finite = np.isfinite(vectors).all(axis=1, keepdims=True)
        vectors = normalize(np.where(is_finite, vectors, 0))
        return np.where(is_finite, vectors, np.nan)

    @cached_property
    def _cache(self) -> "_VectorCache | None":
        if self.cache_folder is None:
            return None
        # This is where joblib.Memory keeps its own results, so its clear() removes ours too.
        root = Path(self.cache_folder).expanduser() / "joblib" / "sk_textgraph"
        return _VectorCache(root / self._fingerprint() / "vectors.sqlite")

    def _fingerprint(self) -> str:
        """Return a hash that is the same for copies of this encoder, and differs for others."""
        source = self.source
        if self.probe is not None:
            return joblib.hash([source, self.probe.round(3)])
        state = source.state_dict() if hasattr(source, "state_dict") else {}
        # A quantised module's state holds more than tensors.
        if not state or not all(hasattr(each, "cpu") for each in state.values()):
            return joblib.hash(source)
        # Copies of a torch module pickle differently, and a search copies it for every fit. So
        # hash its weights. Its layers, its limit and the probe's vector stand for its settings.
        weights = [joblib.hash(each.cpu().float().numpy()) for each in state.values()]
        limit = getattr(source, "max_seq_length", None)
        return joblib.hash([weights, repr(source), limit, self._encode([_PROBE]).round(3)])

    @cached_property
    def _model(self) -> Any:
        if not self.is_named:
            return self.source
        library = require("sentence_transformers", f"encoder={self.source!r}")
        transformers = require("transformers", f"encoder={self.source!r}")
        device = None if self.device == "auto" else self.device
        # A model that was fitted on a GPU must still predict on a machine that has none.
        if str(device).startswith("cuda") and not library.util.get_device_name().startswith("cuda"):
            device = "cpu"
        try:
            with loading_bars(transformers, self.verbose):
                model = library.SentenceTransformer(self.source, device=device)
        except (OSError, ValueError) as error:
            raise ValueError(
                f"encoder={self.source!r} could not be loaded. It must be a folder that holds a "
                "model, or the name of one on the Hugging Face hub that this machine can reach or "
                f"has cached. The cause: {error}"
            ) from error
        for name in model.prompts:
            if name.lower() == "classification":
                model.default_prompt_name = name
        return model


def _zero_failed_rows(vectors: np.ndarray, texts: list[str]) -> np.ndarray:
    """Replace rows of NaN by zeros, in place. A mean of no tokens is NaN in many encoders."""
    failed = np.flatnonzero(np.isnan(vectors).any(axis=1))
    n_not_blank = sum(bool(texts[row].strip()) for row in failed)
    if n_not_blank:
        warn(
            f"The encoder gave NaN or infinity for {n_not_blank} of {len(texts)} texts, "
            "so their vectors are taken to be zero."
        )
    vectors[failed] = 0
    return vectors


class _VectorCache:
    """One encoder's vectors, in an SQLite file with a row for each text.

    Every fold of a search is a different list of the same texts, so the key must be one text.
    joblib.Memory would make a folder for each: for 5,000 vectors of width 384, that took eight
    times as long and six times the disk space.
    """

    def __init__(self, path: Path) -> None:
        self.path = path.absolute()

    def read(self, texts: list[str]) -> dict[str, np.ndarray]:
        """Return the vectors of those texts that are cached. No file is created."""
        if not self.path.exists():
            return {}
        uri = f"{self.path.as_uri()}?mode=rw"  # unlike the default mode, this creates nothing
        with closing(sqlite3.connect(uri, timeout=_CACHE_TIMEOUT, uri=True)) as database:
            # Another process may have created the file, and not yet the table.
            if not database.execute("PRAGMA table_info(vectors)").fetchall():
                return {}
            query = "SELECT vector FROM vectors WHERE key = ?"
            return {
                text: np.frombuffer(vector, np.float32)
                for text in texts
                for (vector,) in database.execute(query, [_hash_text(text)])
            }

    def write(self, vectors: dict[str, np.ndarray]) -> None:
        """Store the vectors, except those of NaN: the encoder's failure may be temporary."""
        rows = [
            (_hash_text(text), vector.tobytes())
            for text, vector in vectors.items()
            if not np.isnan(vector).any()
        ]
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with closing(sqlite3.connect(self.path, timeout=_CACHE_TIMEOUT)) as database, database:
            database.execute("CREATE TABLE IF NOT EXISTS vectors (key BLOB PRIMARY KEY, vector)")
            database.executemany("INSERT OR IGNORE INTO vectors VALUES (?, ?)", rows)


def _hash_text(text: str) -> bytes:
    return blake2b(text.encode("utf-8", "surrogatepass"), digest_size=16).digest()

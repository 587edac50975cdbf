"""From the ``encoder`` and ``memory`` parameters to texts' vectors."""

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
from sklearn.utils.validation import check_memory

from sk_textgraph._base import parameters as rules
from sk_textgraph._utils.runtime import require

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


class Encoder:
    """Gives vectors of length one. A name or a folder is loaded by sentence-transformers."""

    def __init__(self, source: Any, memory: Any, device: str) -> None:
        self.parameters = source, memory
        self.is_named = _PATH.accepts(source)
        self.source = os.fspath(source) if self.is_named else source
        self.device = device
        self.folder = check_memory(os.fspath(memory) if _PATH.accepts(memory) else memory).location

    def is_for(self, source: Any, memory: Any) -> bool:
        return source is self.parameters[0] and memory is self.parameters[1]

    @cached_property
    def probe(self) -> np.ndarray | None:
        """A fixed text's vector, which shows whether a name still means the same model."""
        return self._encode([_PROBE])[0] if self.is_named else None

    def __call__(self, texts: list[str]) -> np.ndarray:
        rows = {text: row for row, text in enumerate(dict.fromkeys(texts))}
        encode = self._encode if self.folder is None else self._recall
        return encode(list(rows))[[rows[text] for text in texts]]

    def _encode(self, texts: list[str]) -> np.ndarray:
        with _ONE_AT_A_TIME:
            encoded = self._model.encode(texts)
        vectors = np.asarray(encoded.toarray() if sp.issparse(encoded) else encoded, np.float32)
        if vectors.ndim != 2 or len(vectors) != len(texts) or not np.isfinite(vectors).all():
            raise ValueError(
                f"encoder.encode must give a row of finite numbers for each text. For {len(texts)} "
                f"texts it gave an array of shape {vectors.shape}, with "
                f"{(~np.isfinite(vectors)).sum()} that are not finite."
            )
        return normalize(vectors)

    def _recall(self, texts: list[str]) -> np.ndarray:
        """Cache each text apart, since every fold of a search is another list of the same texts."""
        keys = [
            blake2b(text.encode("utf-8", "surrogatepass"), digest_size=16).digest()
            for text in texts
        ]
        Path(self.folder).mkdir(parents=True, exist_ok=True)
        path = Path(self.folder, f"vectors-{self._identity}.sqlite")
        with closing(sqlite3.connect(path, timeout=600)) as cache:
            cache.execute("CREATE TABLE IF NOT EXISTS vectors (key BLOB PRIMARY KEY, vector BLOB)")
            query = "SELECT vector FROM vectors WHERE key = ?"
            missing = [
                i for i, key in enumerate(keys) if not cache.execute(query, [key]).fetchall()
            ]
            if missing:
                vectors = self._encode([texts[i] for i in missing])
                rows = [(keys[i], each.tobytes()) for i, each in zip(missing, vectors, strict=True)]
                with cache:
                    cache.executemany("INSERT OR IGNORE INTO vectors VALUES (?, ?)", rows)
            found = [cache.execute(query, [key]).fetchone()[0] for key in keys]
        return np.array([np.frombuffer(each, np.float32) for each in found])

    @cached_property
    def _identity(self) -> str:
        return joblib.hash([self.source, None if self.probe is None else self.probe.round(3)])

    @cached_property
    def _model(self) -> Any:
        if not self.is_named:
            return self.source
        library = require("sentence_transformers", f"encoder={self.source!r}")
        try:
            model = library.SentenceTransformer(
                self.source, device=None if self.device == "auto" else self.device
            )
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

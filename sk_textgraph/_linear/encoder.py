"""A pretrained encoder: its vectors, a regression on them, and the mix with the graphs' logits."""

import os
import sqlite3
from contextlib import closing
from dataclasses import dataclass
from functools import cached_property
from hashlib import blake2b
from pathlib import Path
from typing import Any, NamedTuple

import joblib
import numpy as np
import scipy.sparse as sp
from scipy.optimize import minimize
from sklearn.preprocessing import normalize

from sk_textgraph._base import parameters as rules
from sk_textgraph._data.target import Target, fit_mix
from sk_textgraph._text.texts import TokenizedTexts
from sk_textgraph._utils.runtime import loading_bars, lock_for, require, warn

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
_CONTRACT = "encoder.encode must give a row of finite numbers for each text."
_CACHE_TIMEOUT = 600  # seconds to wait while another process writes

_VARIANCE = 15.0  # of a weight's prior, for vectors that are centred and of length one on average
_BIAS_FEATURE = 0.3
# The shares of the graphs' logits and of the regression's, until held-out texts say otherwise.
_USUAL_MIX = np.array([0.15, 1.0])
_MIX_SPREAD = np.array([0.2, 0.3])
_LEAST_COSINE = 0.999  # between a text's vectors from one model on two devices


def cache_folder(memory: Any) -> Path | None:
    """Return the folder that the parameter ``memory`` names, if it names one."""
    folder = memory.location if isinstance(memory, joblib.Memory) else memory
    return None if folder is None else Path(folder).expanduser()


class Encoder:
    """Turns texts into unit vectors. A name or a folder is loaded by sentence-transformers."""

    def __init__(self, source: Any, memory: Any, device: str, verbose: int = 0) -> None:
        self.is_named = _PATH.accepts(source)
        self.source = os.fspath(source) if self.is_named else source
        self.device = device
        self.verbose = verbose
        self.cache_folder = cache_folder(memory)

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
        with lock_for("encoder"):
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
        root = self.cache_folder / "joblib" / "sk_textgraph"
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


class Blend(NamedTuple):
    """How an encoder changes some texts' logits."""

    gains: np.ndarray  # (n_texts, 1) multiplies the graphs' logits
    logits: np.ndarray  # (n_texts, n_classes) the encoder's own

    def apply(self, logits: np.ndarray) -> np.ndarray:
        return self.gains * logits + self.logits


@dataclass(frozen=True, eq=False)
class EncoderHead:
    gain: float  # multiplies the graphs' logits
    weights: np.ndarray  # (width, n_classes)
    bias: np.ndarray
    probe: np.ndarray | None  # the encoder's, as it was in the fit
    encoder: Encoder | None = None  # which is made from the parameters, and is not saved

    def blend(self, texts: TokenizedTexts) -> Blend:
        vectors = np.empty((0, len(self.weights)))
        if len(texts):
            vectors = self._checked_encoder(texts.texts.tolist())
        if vectors.shape[1] != len(self.weights):
            raise self._wrong_encoder()
        return self.blend_vectors(vectors, texts.tokens.lengths == 0)

    def blend_vectors(self, vectors: np.ndarray, is_empty: np.ndarray) -> Blend:
        """An empty text keeps the priors that the graphs give it."""
        logits = (vectors @ self.weights + self.bias) * ~is_empty[:, None]
        return Blend(np.where(is_empty, 1, self.gain).astype(np.float32)[:, None], logits)

    @cached_property
    def _checked_encoder(self) -> Encoder:
        if self.encoder is None:
            raise self._wrong_encoder()
        then, now = self.probe, self.encoder.probe
        if then is None or now is None or (then.shape == now.shape and then @ now >= _LEAST_COSINE):
            return self.encoder
        raise self._wrong_encoder()

    def _wrong_encoder(self) -> ValueError:
        source = None if self.encoder is None else self.encoder.source
        return ValueError(
            f"encoder={source!r:.80} is not the encoder that this model was fitted with. "
            "Point it at that one with set_params(encoder=...), or fit again."
        )


class WeightedRows(NamedTuple):
    """Some of the texts, labelled or guessed, with their labels and their weights in the loss."""

    rows: np.ndarray
    target: Target
    weights: np.ndarray


def fit_head(
    encoder: Encoder,
    vectors: np.ndarray,
    training_sets: list[WeightedRows],
    folds: list[np.ndarray],
    graph_logits: np.ndarray,
    held_out: WeightedRows,
) -> tuple[EncoderHead, Blend]:
    """Return the head, and its blend for the labelled texts from fits without their folds.

    ``training_sets`` are the whole fit's and then each fold's. ``graph_logits`` are the graphs'
    cross-fitted logits for the texts in ``held_out``, which decide the mix.
    """
    centre = vectors.mean(axis=0)
    spread = max(np.sqrt(vectors.var(axis=0).sum()), 1e-6)
    inputs = np.pad((vectors - centre) / spread, [(0, 0), (0, 1)], constant_values=_BIAS_FEATURE)
    whole, *of_folds = (
        regress(inputs[each.rows], each.target, each.weights) for each in training_sets
    )
    logits = np.zeros(graph_logits.shape, np.float32)
    for rows, table in zip(folds, of_folds, strict=True):
        logits[rows] = inputs[rows] @ table
    mix = fit_mix(
        (graph_logits, logits), held_out.target, held_out.weights, _USUAL_MIX, _MIX_SPREAD
    )
    gain, share = mix.tolist()
    weights = share * whole[:-1] / spread
    bias = share * _BIAS_FEATURE * whole[-1] - centre @ weights
    head = EncoderHead(gain, weights, bias, encoder.probe, encoder)
    return head, Blend(np.full((len(logits), 1), gain), share * logits)


def regress(inputs: np.ndarray, target: Target, weights: np.ndarray) -> np.ndarray:
    """Return the weights of a logistic regression. A class may have no text."""
    members = target.members.toarray()
    row_weights = weights.astype(np.float32)[:, None]

    def cost(flat: np.ndarray) -> tuple[float, np.ndarray]:
        logits = inputs @ flat.reshape(-1, target.n_classes).astype(np.float32)
        errors = (target.probabilities(logits) - members) * row_weights
        loss = (flat**2).sum() / 2 / _VARIANCE - (weights * target.log_likelihoods(logits)).sum()
        return loss, flat / _VARIANCE + (inputs.T @ errors).ravel()

    start = np.zeros(inputs.shape[1] * target.n_classes)
    options = {"maxiter": 60, "ftol": 1e-4}
    found = minimize(cost, start, jac=True, method="L-BFGS-B", options=options)
    return found.x.reshape(-1, target.n_classes).astype(np.float32)

"""Loading an encoder from transformers, and saving it as arrays and strings."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch

from sk_textgraph._nn.tensors import tensor, weights_of
from sk_textgraph._rgcn_bert.encoder import Encoder
from sk_textgraph._utils.runtime import loading_bars, lock_for, require

_USUAL_POSITIONS = 512  # for a model that states no limit


def fetch(name: str | os.PathLike[str], revision: str | None, verbose: int) -> Encoder:
    """Load an encoder from the hub, its cache or a folder."""
    name = os.fspath(name)
    with _quiet_transformers(verbose) as transformers:
        try:
            # A branch may move between two downloads, so both ask for one commit.
            commit = None if os.path.isdir(name) else _commit_of(name, revision)
            options = {"revision": commit, "trust_remote_code": False}
            tokenizer = transformers.AutoTokenizer.from_pretrained(name, **options)
            model = _load_model(transformers.AutoModel, name, **options)
        except (ImportError, OSError, ValueError) as error:
            pinned = "" if revision is None else f" at encoder_revision={revision!r}"
            raise ValueError(
                f"encoder={name!r} could not be loaded{pinned}. It must be a folder written by "
                "save_pretrained, or the name of a model on the Hugging Face hub that this machine "
                f"can reach or has cached. The cause: {error}"
            ) from error
    if model.config.is_encoder_decoder or not tokenizer.is_fast:
        raise ValueError(
            f"encoder={name!r} is not supported. It must be an encoder alone, as BERT "
            "is, with a fast tokeniser, which gives the offsets that words are aligned by."
        )
    if set(tokenizer.get_vocab()) <= set(tokenizer.all_special_tokens):
        raise ValueError(
            f"encoder={name!r} has no tokeniser, so every word would be unknown. Call "
            "the tokeniser's save_pretrained on that folder too."
        )
    limit = min(tokenizer.model_max_length, _n_positions(model.config))
    return Encoder(model, _load_tokenizer(tokenizer.backend_tokenizer.to_str()), limit, commit)


def _commit_of(name: str, revision: str | None) -> str:
    """Return the commit that a revision names on the hub or, with no network, in its cache."""
    from huggingface_hub import hf_hub_download

    # The cache's documented layout is snapshots/<commit>/<file>.
    return Path(hf_hub_download(name, "config.json", revision=revision)).parent.name


def _n_positions(config: Any) -> int:
    """Return the most tokens that a model has positions for."""
    n_positions = getattr(config, "max_position_embeddings", 0)
    if n_positions <= 0:  # XLNet gives -1
        return _USUAL_POSITIONS
    # RoBERTa's first two positions are not for text, so it has two more than a round number.
    if n_positions % 8 == 2:
        return n_positions - 2
    return n_positions


def to_state(encoder: Encoder) -> dict[str, Any]:
    """Return an encoder's configuration, weights and tokeniser, without its local path."""
    config = json.loads(encoder.model.config.to_json_string(use_diff=False))
    config.pop("_name_or_path", None)
    return {
        "config": config,
        "weights": weights_of(encoder.model),
        "tokenizer": encoder.tokenizer.to_str(),
        "limit": encoder.limit,
        "revision": encoder.revision,
    }


def from_state(state: dict[str, Any]) -> Encoder:
    """Rebuild an encoder with no network and no files."""
    weights = {name: tensor(array, torch.device("cpu")) for name, array in state["weights"].items()}
    with _quiet_transformers(verbose=0) as transformers:
        config_class = transformers.CONFIG_MAPPING[state["config"]["model_type"]]
        config = config_class.from_dict(dict(state["config"]))
        # Unlike load_state_dict, this follows weights that a later release has renamed.
        model_class = transformers.MODEL_MAPPING[type(config)]
        model = _load_model(model_class, None, config=config, state_dict=weights)
    return Encoder(model, _load_tokenizer(state["tokenizer"]), state["limit"], state["revision"])


def _load_model(model_class: Any, name: Any, **options: Any) -> Any:
    model, report = model_class.from_pretrained(
        name, dtype=torch.float32, output_loading_info=True, **options
    )
    if getattr(model, "pooler", None) is not None:  # only the subwords' vectors are used
        model.pooler = None
    # transformers fills a missing weight at random, which would give noise with no error.
    missing = sorted(key for key in report["missing_keys"] if not key.startswith("pooler."))
    if missing:
        raise ValueError(f"The encoder lacks {len(missing)} of its weights, such as {missing[0]}.")
    return model


def _load_tokenizer(description: str) -> Any:
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_str(description)
    tokenizer.no_padding()
    tokenizer.no_truncation()
    tokenizer.encode_special_tokens = True  # "[SEP]" in a text is text
    return tokenizer


@contextmanager
def _quiet_transformers(verbose: int) -> Iterator[Any]:
    """Yield the transformers module with its logging off, and restore torch's random state."""
    # Loading changes global settings while it runs.
    with lock_for("transformers"), torch.random.fork_rng(devices=[]):
        transformers = require("transformers", "RGCNBertClassifier, of the bert extra,")
        logging = transformers.utils.logging
        level = logging.get_verbosity()
        logging.set_verbosity_error()
        try:
            with loading_bars(transformers, verbose):
                yield transformers
        finally:
            logging.set_verbosity(level)

"""Getting an encoder from transformers, and keeping it as arrays and strings."""

import json
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch

from sk_textgraph._nn.tensors import tensor, weights_of
from sk_textgraph._rgcn_bert.encoder import Encoder
from sk_textgraph._utils.optional import require

_ONE_AT_A_TIME = threading.Lock()  # loading changes global settings while it runs


def fetch(name: str | os.PathLike[str], verbose: int) -> Encoder:
    """Load an encoder from the hub, its cache or a folder."""
    with _loading(verbose) as transformers:
        try:
            tokenizer = transformers.AutoTokenizer.from_pretrained(name, trust_remote_code=False)
            model = _model(transformers.AutoModel, name, trust_remote_code=False)
        except (OSError, ValueError) as error:
            raise ValueError(
                f"encoder={os.fspath(name)!r} could not be loaded. It must be a folder written by "
                "save_pretrained, or the name of a model on the Hugging Face hub that this machine "
                f"can reach or has cached. The cause: {error}"
            ) from error
    if model.config.is_encoder_decoder or not tokenizer.is_fast:
        raise ValueError(
            f"encoder={os.fspath(name)!r} is not supported. It must be an encoder alone, as BERT "
            "is, with a fast tokeniser, which gives the offsets that words are aligned by."
        )
    if set(tokenizer.get_vocab()) <= set(tokenizer.all_special_tokens):
        raise ValueError(
            f"encoder={os.fspath(name)!r} has no tokeniser, so every word would be unknown. Call "
            "the tokeniser's save_pretrained on that folder too."
        )
    # XLNet gives -1 for no limit, and RoBERTa's first two positions are not for text.
    positions = max(getattr(model.config, "max_position_embeddings", 0), 0) or 512
    limit = min(tokenizer.model_max_length, positions - 2 * (positions % 8 == 2))
    return Encoder(model, _splitter(tokenizer.backend_tokenizer.to_str()), limit)


def to_state(encoder: Encoder) -> dict[str, Any]:
    config = json.loads(encoder.model.config.to_json_string(use_diff=False))
    config.pop("_name_or_path", None)
    return {
        "config": config,
        "weights": weights_of(encoder.model),
        "tokenizer": encoder.tokenizer.to_str(),
        "limit": encoder.limit,
    }


def from_state(state: dict[str, Any]) -> Encoder:
    """Rebuild an encoder with no network and no files."""
    weights = {name: tensor(array, torch.device("cpu")) for name, array in state["weights"].items()}
    with _loading(verbose=0) as transformers:
        config = transformers.CONFIG_MAPPING[state["config"]["model_type"]].from_dict(
            dict(state["config"])
        )
        # Unlike load_state_dict, this follows weights that a later release has renamed.
        kind = transformers.MODEL_MAPPING[type(config)]
        model = _model(kind, None, config=config, state_dict=weights)
    return Encoder(model, _splitter(state["tokenizer"]), state["limit"])


def _model(kind: Any, name: Any, **options: Any) -> Any:
    model, report = kind.from_pretrained(
        name, dtype=torch.float32, output_loading_info=True, **options
    )
    if getattr(model, "pooler", None) is not None:  # we read the pieces' vectors alone
        model.pooler = None
    missing = sorted(key for key in report["missing_keys"] if not key.startswith("pooler."))
    if missing:
        raise ValueError(f"The encoder lacks {len(missing)} of its weights, such as {missing[0]}.")
    return model


def _splitter(description: str) -> Any:
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_str(description)
    tokenizer.no_padding()
    tokenizer.no_truncation()
    tokenizer.encode_special_tokens = True  # "[SEP]" in a text is text
    return tokenizer


@contextmanager
def _loading(verbose: int) -> Iterator[Any]:
    """Give transformers, and keep it from printing or from moving torch's generator."""
    with _ONE_AT_A_TIME, torch.random.fork_rng(devices=[]):
        transformers = require("transformers", "RGCNBertClassifier, of the bert extra,")
        logging = transformers.utils.logging
        level, hides = logging.get_verbosity(), logging.is_progress_bar_enabled() and not verbose
        logging.set_verbosity_error()
        if hides:
            logging.disable_progress_bar()
        try:
            yield transformers
        finally:
            logging.set_verbosity(level)
            if hides:
                logging.enable_progress_bar()

"""A pretrained encoder for texts of any length."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from tqdm.auto import tqdm

from sk_textgraph._base.networks import scoring_batches
from sk_textgraph._nn.devices import autocast
from sk_textgraph._nn.tensors import tensor
from sk_textgraph._rgcn_bert.features import Subwords
from sk_textgraph._utils.ragged import offsets_of, ranges

_SUBWORDS_AT_ONCE = 4096


class Encoder(nn.Module):
    """Encodes each subword. A text longer than ``limit`` is encoded in near-equal chunks."""

    def __init__(self, model: Any, tokenizer: Any, limit: int, revision: str | None) -> None:
        super().__init__()
        self.model = model
        self.tokenizer = tokenizer
        self.limit = limit  # the most tokens that the model takes, with its special ones
        self.revision = revision  # the hub's commit, if it came from there
        self.width: int = model.config.hidden_size
        self.padding_id: int = getattr(model.config, "pad_token_id", None) or 0
        # Each chunk needs the special tokens that the tokeniser puts around a whole text.
        probe = tokenizer.encode("a")
        ordinary = np.flatnonzero(np.equal(probe.special_tokens_mask, 0))
        self.prefix = probe.ids[: ordinary[0]]
        self.suffix = probe.ids[ordinary[-1] + 1 :]

    def train(self, mode: bool = True) -> "Encoder":
        """Keep dropout off: it would draw from torch's global generator, which is the caller's."""
        return super().train(False)

    def forward(
        self, ids: np.ndarray, lengths: np.ndarray, mixed_precision: bool = False
    ) -> Tensor:
        """Return a vector for each subword of concatenated texts. Mixed precision is bfloat16."""
        device = self.model.device
        sizes = _chunk_sizes(lengths, self.limit - len(self.prefix) - len(self.suffix))
        offsets = offsets_of(sizes)
        batch_size = max(_SUBWORDS_AT_ONCE // sizes.max(initial=1), 1)
        vectors = [torch.zeros(0, self.width, dtype=torch.float32, device=device)]
        with autocast(device, mixed_precision):
            for start in range(0, len(sizes), batch_size):
                stop = min(start + batch_size, len(sizes))
                batch_ids = ids[offsets[start] : offsets[stop]]
                vectors.append(self._encode_chunks(batch_ids, sizes[start:stop]))
        return torch.cat(vectors)

    @torch.inference_mode()
    def encode_corpus(self, subwords: Subwords, verbose: int) -> np.ndarray:
        """Return a frozen encoder's vectors for a whole corpus, in half precision."""
        vectors = np.empty((len(subwords.ids), self.width), np.float16)
        lengths = subwords.lengths
        with tqdm(total=len(vectors), desc="Encoding", unit="subword", disable=not verbose) as bar:
            for rows in scoring_batches(self.width, lengths):
                positions = ranges(subwords.offsets[rows], lengths[rows])
                batch = self(subwords.ids[positions], lengths[rows], mixed_precision=True)
                vectors[positions] = batch.half().cpu().numpy()
                bar.update(len(positions))
        return vectors

    def _encode_chunks(self, ids: np.ndarray, sizes: np.ndarray) -> Tensor:
        """Pad the chunks into one matrix, and return the vectors of their own subwords."""
        n_prefix = len(self.prefix)
        n_suffix = len(self.suffix)
        lengths = n_prefix + sizes + n_suffix
        n_columns = int(lengths.max())
        rows = np.arange(len(sizes))
        positions = ranges(rows * n_columns + n_prefix, sizes)  # in the flattened matrix
        suffix_columns = n_prefix + sizes[:, None] + np.arange(n_suffix)

        padded = np.full((len(sizes), n_columns), self.padding_id)
        padded[:, :n_prefix] = self.prefix
        padded.flat[positions] = ids
        padded[rows[:, None], suffix_columns] = self.suffix
        mask = np.arange(n_columns) < lengths[:, None]

        device = self.model.device
        output = self.model(input_ids=tensor(padded, device), attention_mask=tensor(mask, device))
        vectors = output.last_hidden_state.flatten(0, 1)
        return vectors.index_select(0, tensor(positions, device)).float()


def _chunk_sizes(lengths: np.ndarray, max_size: int) -> np.ndarray:
    """Return the chunk sizes that split each text evenly into as few chunks as possible."""
    n_chunks = (lengths + max_size - 1) // max_size
    index_in_text = ranges(np.zeros_like(n_chunks), n_chunks)
    # Adding 0, 1, ..., n - 1 before dividing by n gives the remainder to the last chunks.
    return (np.repeat(lengths, n_chunks) + index_in_text) // np.repeat(n_chunks, n_chunks)

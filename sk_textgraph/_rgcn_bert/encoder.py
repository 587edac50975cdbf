"""A pretrained encoder that reads texts of any length."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from tqdm.auto import tqdm

from sk_textgraph._nn.batches import scoring_batches
from sk_textgraph._nn.devices import has_bfloat16
from sk_textgraph._nn.tensors import tensor
from sk_textgraph._rgcn_bert.wordpieces import Pieces
from sk_textgraph._utils.ragged import offsets_of, ranges

_PIECES_AT_ONCE = 4096


class Encoder(nn.Module):
    """Gives each piece a vector. A text past ``limit`` is read in chunks of like length."""

    def __init__(self, model: Any, tokenizer: Any, limit: int) -> None:
        super().__init__()
        self.model, self.tokenizer, self.limit = model, tokenizer, limit
        self.width: int = model.config.hidden_size
        self.padding: int = getattr(model.config, "pad_token_id", None) or 0
        probe = tokenizer.encode("a")
        inner = np.flatnonzero(np.equal(probe.special_tokens_mask, 0))
        self.before, self.after = probe.ids[: inner[0]], probe.ids[inner[-1] + 1 :]

    def train(self, mode: bool = True) -> "Encoder":
        """Keep dropout off: it would draw from torch's global generator, which is the caller's."""
        return super().train(False)

    def forward(self, ids: np.ndarray, lengths: np.ndarray, mixed: bool = False) -> Tensor:
        """Encode texts laid end to end. ``mixed`` uses bfloat16 where the hardware has it."""
        device = self.model.device
        room = self.limit - len(self.before) - len(self.after)
        counts = -(-lengths // room)
        whole, n_chunks = np.repeat(lengths, counts), np.repeat(counts, counts)
        sizes = (whole + ranges(0 * counts, counts)) // n_chunks
        offsets, step = offsets_of(sizes), max(_PIECES_AT_ONCE // sizes.max(initial=1), 1)
        vectors = [torch.zeros(0, self.width, dtype=torch.float32, device=device)]
        with torch.autocast(device.type, torch.bfloat16, enabled=mixed and has_bfloat16(device)):
            for first in range(0, len(sizes), step):
                some = sizes[first : first + step]
                vectors.append(self._read(ids[offsets[first] : offsets[first + len(some)]], some))
        return torch.cat(vectors)

    @torch.inference_mode()
    def read_once(self, pieces: Pieces, verbose: int) -> np.ndarray:
        """Return a frozen encoder's vectors for a whole corpus, in half precision."""
        vectors, lengths = np.empty((len(pieces.ids), self.width), np.float16), pieces.lengths
        with tqdm(total=len(vectors), desc="Encoding", unit="piece", disable=not verbose) as bar:
            for rows in scoring_batches(self.width, lengths):
                at = ranges(pieces.offsets[rows], lengths[rows])
                vectors[at] = self(pieces.ids[at], lengths[rows], mixed=True).half().cpu().numpy()
                bar.update(len(at))
        return vectors

    def _read(self, ids: np.ndarray, sizes: np.ndarray) -> Tensor:
        start, device = len(self.before), self.model.device
        width = start + int(sizes.max()) + len(self.after)
        grid, rows = np.full((len(sizes), width), self.padding), np.arange(len(sizes))
        inner = ranges(rows * width + start, sizes)
        grid[:, :start], grid.flat[inner] = self.before, ids
        grid[rows[:, None], start + sizes[:, None] + np.arange(len(self.after))] = self.after
        mask = np.arange(width) < (start + sizes + len(self.after))[:, None]
        output = self.model(input_ids=tensor(grid, device), attention_mask=tensor(mask, device))
        vectors = output.last_hidden_state.flatten(0, 1)
        return vectors.index_select(0, tensor(inner, device)).float()

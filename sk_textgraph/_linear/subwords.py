"""Subwords: the short runs of characters that words share, known by their hashes."""

from dataclasses import dataclass

import numpy as np

HASH_BASE = np.uint64(0x9E3779B97F4A7C15)
HASH_SHIFT = np.uint64(29)


@dataclass(frozen=True)
class SubwordRule:
    """Which runs of a word count. The word has a space at each end, so that ends stand out."""

    sizes: tuple[int, ...] = (4, 5)
    longest_word: int = 40  # past this a token is an address or a code, and its runs are noise
    power: float = 0.5  # each counts one over this power of their number in the word

    def hashes(self, words: list[str]) -> tuple[np.ndarray, np.ndarray]:
        """Return the word that each subword is in, and its hash. Shorter subwords come first."""
        padded = self._padded(words)
        codes = np.frombuffer("".join(padded).encode("utf-32-le", "surrogatepass"), np.uint32)
        word_at = np.repeat(np.arange(len(words)), np.fromiter(map(len, padded), int, len(words)))
        owners = []
        keys = []
        # A run's hash extends that of the run one shorter, for all the words at once.
        hashes = np.ones(len(codes), np.uint64)
        for size in range(1, max(self.sizes) + 1):
            last_codes = codes[size - 1 :]
            hashes = (hashes[: len(last_codes)] + last_codes) * HASH_BASE
            hashes ^= hashes >> HASH_SHIFT
            if size in self.sizes:
                last_words = word_at[size - 1 :]
                in_one_word = word_at[: len(hashes)] == last_words
                owners.append(last_words[in_one_word])
                keys.append((hashes[in_one_word] >> np.uint64(1)).astype(np.int64))
        return np.concatenate(owners), np.concatenate(keys)

    def runs(self, words: list[str]) -> list[str]:
        """Spell the subwords, in the order of ``hashes``."""
        padded = self._padded(words)
        return [
            word[start : start + size]
            for size in sorted(self.sizes)
            for word in padded
            for start in range(len(word) - size + 1)
        ]

    def _padded(self, words: list[str]) -> list[str]:
        return [f" {word[: self.longest_word]} " for word in words]

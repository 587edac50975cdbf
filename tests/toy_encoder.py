"""An encoder with no state. Frozen models name this module and its class, so neither may change."""

from zlib import crc32

import numpy as np


class ToyEncoder:
    """Counts a text's words by a hash of their first three letters."""

    def encode(self, texts):
        vectors = np.full((len(texts), 24), 0.1)
        for vector, text in zip(vectors, texts, strict=True):
            for word in text.lower().split():
                vector[crc32(word[:3].encode()) % len(vector)] += 1
        return vectors

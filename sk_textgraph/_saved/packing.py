"""Arrays of small integers, and sparse matrices of them, in few bytes."""

import bz2
import zlib
from os.path import commonprefix

import numpy as np
import scipy.sparse as sp

from sk_textgraph._utils.lookup import compact
from sk_textgraph._utils.ragged import offsets_of

Packed = list[bytes]


def pack(integers: np.ndarray) -> Packed:
    """Compress each byte of the integers apart, since the higher ones are nearly all zero."""
    integers = integers.astype(np.int64).ravel()
    if (integers < 0).any():
        raise ValueError("Only integers of zero or more can be packed.")
    n_bytes = max(-(-int(integers.max(initial=0)).bit_length() // 8), 1)
    return [_deflate((integers >> 8 * byte).astype(np.uint8).tobytes()) for byte in range(n_bytes)]


def unpack(packed: Packed) -> np.ndarray:
    planes = (np.frombuffer(zlib.decompress(plane), np.uint8) for plane in packed)
    return np.sum([plane.astype(np.int64) << 8 * byte for byte, plane in enumerate(planes)], axis=0)


def pack_signed(integers: np.ndarray) -> Packed:
    """Number them 0, -1, 1, -2, ..., so that small ones stay small."""
    integers = integers.astype(np.int64)
    return pack(2 * np.abs(integers) - (integers < 0))


def unpack_signed(packed: Packed) -> np.ndarray:
    numbers = unpack(packed)
    return np.where(numbers % 2, -(numbers + 1) // 2, numbers // 2)


def pack_matrix(matrix: sp.csr_array) -> dict[str, Packed]:
    """Pack a matrix of integers, with sorted indices, by the gaps between a row's entries."""
    lengths = np.diff(matrix.indptr)
    gaps = np.diff(matrix.indices, prepend=0) - 1
    firsts = matrix.indptr[:-1][lengths > 0]
    gaps[firsts] = matrix.indices[firsts]
    return {"lengths": pack(lengths), "gaps": pack(gaps), "data": pack_signed(matrix.data)}


def unpack_matrix(packed: dict[str, Packed], n_columns: int) -> sp.csr_array:
    lengths = unpack(packed["lengths"])
    indptr = offsets_of(lengths)
    ends = offsets_of(unpack(packed["gaps"]) + 1)
    indices = ends[1:] - np.repeat(ends[indptr[:-1]], lengths) - 1
    parts = (unpack_signed(packed["data"]), indices, indptr)
    return compact(sp.csr_array(parts, (len(lengths), n_columns)))


def pack_words(words: list[str]) -> dict[str, Packed]:
    """Sorted words mostly begin as the word before did, so only the rest is kept."""
    shared = []
    for before, word in zip(["", *words], words, strict=False):
        shared.append(len(commonprefix([before, word])))  # noqa: RUF071
    pairs = zip(words, shared, strict=True)
    rests = (word[n:].encode("utf-8", "surrogatepass") for word, n in pairs)
    # UTF-8 never uses that byte, and a custom tokeniser's words may hold any character.
    return {"shared": pack(np.array(shared)), "rests": [bz2.compress(b"\xff".join(rests))]}


def unpack_words(packed: dict[str, Packed]) -> list[str]:
    rests = bz2.decompress(packed["rests"][0]).split(b"\xff")
    words = [""]
    # No words and one empty word are the same bytes.
    for n, rest in zip(unpack(packed["shared"]).tolist(), rests, strict=False):
        words.append(words[-1][:n] + rest.decode("utf-8", "surrogatepass"))
    return words[1:]


def _deflate(data: bytes) -> bytes:
    """Looking for repeats only harms bytes that have none, but long runs need it."""
    results = []
    for strategy in zlib.Z_HUFFMAN_ONLY, zlib.Z_RLE:
        deflate = zlib.compressobj(memLevel=9, strategy=strategy)
        results.append(deflate.compress(data) + deflate.flush())
    return min(results, key=len)

"""How far apart the classes lie in a builder's graphs."""

from sk_textgraph.analysis._embeddings import fastgae_embedding, spectral_embedding
from sk_textgraph.analysis._separation import class_similarity, edge_shares

__all__ = ["class_similarity", "edge_shares", "fastgae_embedding", "spectral_embedding"]

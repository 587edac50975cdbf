"""Graphs in PyTorch Geometric's format."""

import numpy as np
import scipy.sparse as sp
import torch
from torch_geometric.data import Data

from sk_textgraph._nn.tensors import tensor


def to_data(adjacency: sp.csr_array, words: list[str], **node_arrays: np.ndarray) -> Data:
    edges = adjacency.tocoo()
    cpu = torch.device("cpu")
    return Data(
        edge_index=tensor(np.stack([edges.row, edges.col]), cpu),
        edge_weight=tensor(edges.data.astype(np.float32), cpu),
        num_nodes=len(words),
        words=words,
        **{name: tensor(array, cpu) for name, array in node_arrays.items()},
    )

"""Graphs in NetworkX's format."""

from typing import TYPE_CHECKING, Any

import scipy.sparse as sp

if TYPE_CHECKING:
    import networkx


def to_networkx(adjacency: sp.csr_array, names: list[Any]) -> "networkx.Graph":
    try:
        import networkx
    except ImportError as error:
        raise ImportError("to_networkx needs NetworkX: pip install networkx") from error
    return networkx.relabel_nodes(
        networkx.from_scipy_sparse_array(adjacency), dict(enumerate(names))
    )

"""Graphs in NetworkX's format."""

from typing import TYPE_CHECKING, Any

import scipy.sparse as sp

from sk_textgraph._utils.optional import require

if TYPE_CHECKING:
    import networkx


def to_networkx(
    adjacency: sp.csr_array, names: list[Any], directed: bool = False
) -> "networkx.Graph":
    networkx = require("networkx", "to_networkx")
    kind = networkx.DiGraph if directed else networkx.Graph
    graph = networkx.from_scipy_sparse_array(adjacency, create_using=kind)
    return networkx.relabel_nodes(graph, dict(enumerate(names)))

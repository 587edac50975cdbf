"""Search over three graph layers of your own, in a narrow copy of the published model.

python examples/own_layers.py
"""

from functools import partial

from sklearn.model_selection import GridSearchCV
from torch import nn
from torch_geometric.nn import MessagePassing, TransformerConv

from sk_textgraph import DGoWClassifier
from sk_textgraph.datasets import load_docstrings


class StrongestNeighbour(MessagePassing):
    """A layer as PyG has them: a node adds the largest of its neighbours' weighted vectors."""

    def __init__(self, n_in, n_out):
        super().__init__(aggr="max")
        self.linear = nn.Linear(n_in, n_out, bias=False)

    def forward(self, x, edge_index, edge_weight):
        return self.linear(x + self.propagate(edge_index, x=x, edge_weight=edge_weight))

    def message(self, x_j, edge_weight):
        return edge_weight[:, None] * x_j


class ResidualGCN(nn.Module):
    """A layer that takes a hop, and so computes only the nodes that a batch needs."""

    def __init__(self, n_in, n_out):
        super().__init__()
        self.own = nn.Linear(n_in, n_out, bias=False)
        self.neighbours = nn.Linear(n_in, n_out, bias=False)

    def forward(self, x, hop):
        return self.own(hop.receivers(x)) + self.neighbours(hop @ x)


layers = {
    StrongestNeighbour: "the strongest neighbour",
    ResidualGCN: "a residual GCN",
    partial(TransformerConv, heads=2, concat=False): "a transformer with two heads",
}
model = DGoWClassifier.from_paper(
    n_layers=1,
    hidden_size=16,
    sequence_model=None,
    aggregator="gated",
    loss="softmax",
    learning_rate=0.02,
    max_epochs=3,
    validation_fraction=None,
    stop_words="english",
    random_state=0,
)
corpus = load_docstrings()
search = GridSearchCV(model, {"gnn": list(layers)}, cv=2, refit=False)
search.fit(corpus.X_train[::3], corpus.y_train[::3])
for name, accuracy in zip(layers.values(), search.cv_results_["mean_test_score"], strict=True):
    print(f"{accuracy:.1%} with {name}")

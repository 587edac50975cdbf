"""Train a plain PyTorch Geometric model on each text's graph of words.

python examples/pyg_loop.py
"""

import torch
from sklearn.preprocessing import LabelEncoder
from torch import nn
from torch_geometric.data import Batch
from torch_geometric.loader import DataLoader
from torch_geometric.nn import GCNConv, global_mean_pool

from sk_textgraph import GraphOfWordsVectorizer
from sk_textgraph.datasets import load_docstrings


class GraphClassifier(nn.Module):
    def __init__(self, n_words, n_classes, width=32):
        super().__init__()
        self.embedding = nn.Embedding(n_words, width)
        nn.init.normal_(self.embedding.weight, std=0.01)  # a rare word keeps its first vector
        self.conv = GCNConv(width, width)
        self.classify = nn.Linear(width, n_classes)

    def forward(self, graphs):
        x = self.conv(self.embedding(graphs.x), graphs.edge_index, graphs.edge_weight).relu()
        return self.classify(global_mean_pool(x, graphs.batch, graphs.num_graphs))


corpus = load_docstrings()
texts, labels = corpus.X_train[::2], corpus.y_train[::2]
encoder = LabelEncoder().fit(labels)
vectorizer = GraphOfWordsVectorizer(window=2, stop_words="english").fit(texts)
graphs = vectorizer.to_pyg(texts)
for graph, label in zip(graphs, encoder.transform(labels), strict=True):
    graph.y = torch.tensor([label])

torch.manual_seed(0)
# Every unknown word has the last id.
model = GraphClassifier(len(vectorizer.vocabulary_) + 1, len(encoder.classes_))
optimizer = torch.optim.Adam(model.parameters(), lr=0.02)
for _ in range(8):
    for batch in DataLoader(graphs, batch_size=64, shuffle=True):
        optimizer.zero_grad()
        nn.functional.cross_entropy(model(batch), batch.y).backward()
        optimizer.step()

with torch.no_grad():
    logits = model(Batch.from_data_list(vectorizer.to_pyg(corpus.X_test)))
accuracy = (encoder.classes_[logits.argmax(dim=1).numpy()] == corpus.y_test).mean()
print(f"accuracy {accuracy:.1%}")

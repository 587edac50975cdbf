"""``LabelGCNClassifier``: a GCN over one graph of words, labels and texts."""

"""``LinearDGoWClassifier``: a weight on every node, edge and subword of every class graph."""

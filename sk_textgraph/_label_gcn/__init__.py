"""``LabelGCNClassifier``, and the steps behind it."""

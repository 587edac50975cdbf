"""``RGCNBertClassifier``, and the steps behind it."""

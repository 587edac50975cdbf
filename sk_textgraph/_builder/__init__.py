"""``DiscriminativeGraphBuilder``, and the steps behind it."""

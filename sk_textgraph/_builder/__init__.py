"""``DiscriminativeGraphBuilder``: the class graphs themselves, for pipelines and for analysis."""

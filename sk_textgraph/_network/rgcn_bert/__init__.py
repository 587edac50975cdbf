"""A pretrained encoder joined to a relational GCN."""

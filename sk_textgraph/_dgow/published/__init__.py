"""The published DGoW-GNN."""

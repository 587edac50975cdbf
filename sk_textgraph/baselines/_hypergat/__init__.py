"""HyperGAT: attention over a hypergraph of each text's words and sentences."""

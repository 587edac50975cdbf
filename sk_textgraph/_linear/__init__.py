"""The default node features: what each node and edge says for its class against the others."""

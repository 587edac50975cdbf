"""TextING: a gated graph network over each text's own graph of words."""

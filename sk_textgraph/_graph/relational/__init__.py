"""RGCN-BERT's graph, and texts as it reads them."""

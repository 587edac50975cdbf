"""``GraphOfWordsVectorizer``: terms weighted by their centrality in a text's graph of words."""

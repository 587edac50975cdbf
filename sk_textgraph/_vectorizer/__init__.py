"""``GraphOfWordsVectorizer``, and the steps behind it."""

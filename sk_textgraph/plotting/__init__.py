"""Pictures of graphs, walks and models. Drawing needs matplotlib, which the plot extra installs."""

from sk_textgraph.plotting._classes import ClassAccuracyDisplay, ClassSimilarityDisplay
from sk_textgraph.plotting._embeddings import EmbeddingDisplay
from sk_textgraph.plotting._graphs import ClassGraphDisplay, WalkDisplay
from sk_textgraph.plotting._training import TrainingCurveDisplay

__all__ = [
    "ClassAccuracyDisplay",
    "ClassGraphDisplay",
    "ClassSimilarityDisplay",
    "EmbeddingDisplay",
    "TrainingCurveDisplay",
    "WalkDisplay",
]

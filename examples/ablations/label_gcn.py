"""Label edges and λ in the published Label GCN, at width 32, with the test texts in the graph.

Usage: python examples/ablations/label_gcn.py [r8] [ohsumed] [mr]
"""

import numpy as np
from paper_split import STOP_WORDS, main, search

from sk_textgraph import DiscriminativeGraphBuilder, LabelGCNClassifier


def transductive_accuracy(pipeline, X, y):
    return np.mean(pipeline[-1].transduction_ == y)


def ablate(name, corpus, hidden_size=32, max_epochs=200):
    grid = [
        {"clf__label_edges": [None]},
        {"clf__label_edges": ["text", "word"], "clf__label_loss_weight": [0, 1, 100]},
    ]
    cleaning = {} if name == "mr" else {"min_df": 5, "stop_words": STOP_WORDS}
    builder = DiscriminativeGraphBuilder(window=20, **cleaning)
    classifier = LabelGCNClassifier.from_paper(
        hidden_size=hidden_size, max_epochs=max_epochs, random_state=0
    )
    return search(
        builder, classifier, grid, corpus, transductive_accuracy, clf__X_unlabeled=corpus.X_test
    )


if __name__ == "__main__":
    main(ablate)

"""The window and the aggregator in the default DGoW model.

Usage: python examples/ablations/dgow_default.py [r8] [ohsumed] [mr]
"""

from paper_split import main, search

from sk_textgraph import DGoWClassifier, DiscriminativeGraphBuilder


def ablate(name, corpus, **params):
    grid = [{}, {"graph__window": [5, 10]}, {"clf__aggregator": ["avg", "mlp", "prod"]}]
    classifier = DGoWClassifier(random_state=0, **params)
    return search(DiscriminativeGraphBuilder(), classifier, grid, corpus)


if __name__ == "__main__":
    main(ablate)

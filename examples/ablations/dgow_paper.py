"""The DGoW paper's ablations, which take hours on a CPU. Needs the bert extra.

Usage: python examples/ablations/dgow_paper.py [r8] [ohsumed] [mr]
"""

from paper_split import STOP_WORDS, main, search
from transformers import AutoModel, AutoTokenizer

from sk_textgraph import DGoWClassifier, DiscriminativeGraphBuilder


class InputEmbeddings:
    """A stand-in for GloVe: the mean of an encoder's input embeddings for a word's pieces."""

    def __init__(self, name="sentence-transformers/all-MiniLM-L6-v2"):
        self.tokenizer = AutoTokenizer.from_pretrained(name)
        self.table = AutoModel.from_pretrained(name).get_input_embeddings().weight.detach().numpy()

    def __contains__(self, word):
        return bool(self.tokenizer.tokenize(word))

    def __getitem__(self, word):
        return self.table[self.tokenizer.encode(word, add_special_tokens=False)].mean(axis=0)


def ablate(name, corpus, hidden_size=256, max_epochs=5):
    grid = [
        {},
        {"graph__window": [5, 10, 15]},  # table 8
        {"clf__node_features": ["vectors"], "clf__word_vectors": [InputEmbeddings()]},  # table 9
        {"clf__gnn": ["gat"]},  # table 10
        {"clf__aggregator": ["mlp", "prod"]},  # table 11
        {"clf__sequence_model": [None]},  # table 2
        {"clf__gnn": [None], "clf__n_layers": [2]},  # any depth but from_paper's own is refused
    ]
    builder = DiscriminativeGraphBuilder(stop_words=None if name == "mr" else STOP_WORDS)
    classifier = DGoWClassifier.from_paper(
        n_layers=2 if name == "mr" else 3,
        hidden_size=hidden_size,
        max_epochs=max_epochs,
        random_state=0,
    )
    return search(builder, classifier, grid, corpus)


if __name__ == "__main__":
    main(ablate)

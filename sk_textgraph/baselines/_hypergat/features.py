"""Each text's hypergraph: its words, joined by sentences and by topics."""

from dataclasses import dataclass

import numpy as np
import regex
from sklearn.decomposition import LatentDirichletAllocation

from sk_textgraph._graph.sums import count_entries
from sk_textgraph._text.texts import tokenize_texts, tokenizer_version
from sk_textgraph._text.tokenized import TokenizedTexts
from sk_textgraph._text.tokenizer import normalize
from sk_textgraph._text.tokens import Tokens
from sk_textgraph._text.vocabulary import Vocabulary
from sk_textgraph._utils.ragged import offsets_of, ranges
from sk_textgraph.baselines._nodes import TextNodes

_SENTENCE_END = regex.compile(r"(?<=\p{Sentence_Terminal})\s+(?=\S)|(?<=。)")
_TOP_WORDS = 10  # of a topic


@dataclass(frozen=True, eq=False)
class Sentences(Tokens):
    opens: np.ndarray  # (n_tokens,) whether each token is the first of a hyperedge

    @classmethod
    def split(cls, texts: TokenizedTexts, vocabulary: Vocabulary, longest: int) -> "Sentences":
        """Cut a sentence into runs of ``longest`` words: a text may have no sentence marks."""
        version = tokenizer_version(texts.settings)
        by_text = [_SENTENCE_END.split(normalize(text, False, version)) for text in texts.texts]
        flat = [sentence for sentences in by_text for sentence in sentences]
        tokens = vocabulary.encode(tokenize_texts(flat, texts.settings).tokens)
        offsets = tokens.offsets[offsets_of([len(sentences) for sentences in by_text])]
        return cls(tokens.words, tokens.ids, offsets, tokens.positions % longest == 0)

    def take(self, rows: np.ndarray) -> "Sentences":
        lengths = self.offsets[rows + 1] - self.offsets[rows]
        tokens = ranges(self.offsets[rows], lengths)
        return Sentences(self.words, self.ids[tokens], offsets_of(lengths), self.opens[tokens])


def incidence(sentences: Sentences, nodes: TextNodes, topics: np.ndarray | None) -> np.ndarray:
    """Return a column for each node in each hyperedge: the hyperedge, and then the node."""
    edges = np.cumsum(sentences.opens) - 1
    members = nodes.of_tokens
    if topics is not None:
        of_topics, topic, _ = np.nonzero(nodes.words[:, None, None] == topics)
        edges = np.append(edges, len(edges) + nodes.texts[of_topics] * len(topics) + topic)
        members = np.append(members, of_topics)
    n_nodes = max(len(nodes.words), 1)
    edges, members = np.divmod(np.unique(edges * n_nodes + members), n_nodes)
    return np.stack([np.unique(edges, return_inverse=True)[1], members])


def find_topics(tokens: Tokens, n_topics: int, seed: int) -> np.ndarray:
    """Return the likeliest words of each topic that latent Dirichlet allocation finds."""
    counts = count_entries(tokens.rows, tokens.ids, (len(tokens), len(tokens.words)))
    topics = LatentDirichletAllocation(n_topics, random_state=seed).fit(counts).components_
    return np.argsort(-topics, axis=1, kind="stable")[:, :_TOP_WORDS]

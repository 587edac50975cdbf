"""What ``score_samples``, ``is_confident`` and ``predict_path`` make of a chunk of texts."""

from typing import cast

import numpy as np

from sk_textgraph._base.model import FittedClassifier
from sk_textgraph._data.hierarchy import Hierarchy
from sk_textgraph._data.shortlists import Logits
from sk_textgraph._linear.model import EvidenceModel
from sk_textgraph._linear.scoring import Scored
from sk_textgraph._linear.word_weights import BY_SUBWORDS
from sk_textgraph._text.texts import TokenizedTexts
from sk_textgraph._text.tokens import Tokens
from sk_textgraph._trust.trials import decide_with_confidence


def score_typicality(fitted: FittedClassifier, texts: TokenizedTexts) -> np.ndarray:
    model = cast(EvidenceModel, fitted.model)
    return model.typicality(model.score(texts.tokens))


def are_confident(
    cut_offs: np.ndarray, least_typicality: float, fitted: FittedClassifier, texts: TokenizedTexts
) -> np.ndarray:
    logits, is_typical = _judge_texts(fitted, texts, least_typicality)
    _, confidence = decide_with_confidence(fitted.target, logits)
    return np.greater_equal.outer(np.where(is_typical, confidence, -1), cut_offs)


def find_sure_paths(
    hierarchy: Hierarchy,
    cut_off: float,
    least_typicality: float,
    fitted: FittedClassifier,
    texts: TokenizedTexts,
) -> np.ndarray:
    logits, is_typical = _judge_texts(fitted, texts, least_typicality)
    paths, confidence = hierarchy.descend(fitted.target, logits)
    return np.where((confidence >= cut_off) & is_typical[:, None], paths, -1)


def _judge_texts(
    fitted: FittedClassifier, texts: TokenizedTexts, least_typicality: float
) -> tuple[Logits, np.ndarray]:
    """Return the logits, and whether each text is like the training ones, from one scoring."""
    model = cast(EvidenceModel, fitted.model)
    tokens = texts.tokens.without_unused_words()
    scored = model.score(tokens)
    is_typical = _are_readable(tokens, scored) & (model.typicality(scored) >= least_typicality)
    return fitted.rescale_repeats(texts, model.blended_logits(texts, scored)), is_typical


def _are_readable(tokens: Tokens, scored: Scored) -> np.ndarray:
    """Return whether most of each text's words are known."""
    is_known = (scored.word_ids >= 0) | (scored.word_weights[:, BY_SUBWORDS, -1] > 0)
    # A text in another language shares its punctuation, which alone can give a wide margin.
    weights = np.array([1 if word[-1:].isalnum() else 0.01 for word in tokens.words])
    votes = np.where(is_known[scored.ids], 1, -1) * weights[tokens.ids]
    return ~scored.blank & (np.bincount(tokens.rows, votes, len(tokens)) >= 0)

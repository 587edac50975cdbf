"""Tokenised texts that can be passed between the steps of a pipeline."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NoReturn

import numpy as np

from sk_textgraph._text.tokens import Tokens


@dataclass(frozen=True, eq=False, repr=False)
class TokenizedTexts:
    """Texts with their tokens, sliceable like a one-dimensional array.

    An integer index gives a list of tokens, and any other gives a ``TokenizedTexts``. It holds no
    counts and no labels, so a split made after it cannot leak.
    """

    texts: np.ndarray
    tokens: Tokens
    settings: dict[str, Any] = field(default_factory=dict)

    @property
    def shape(self) -> tuple[int]:
        return (len(self),)

    def __len__(self) -> int:
        return len(self.tokens)

    def __iter__(self) -> Iterator[list[str]]:
        return map(self.tokens.spell, range(len(self)))

    def __getitem__(self, key: Any) -> Any:
        rows = np.arange(len(self))[key]
        if rows.ndim == 0:
            return self.tokens.spell(int(rows))
        return TokenizedTexts(self.texts[rows], self.tokens.take(rows), self.settings)

    def __array__(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise TypeError(
            "Walks are for sk_textgraph's classifiers. For any other estimator, use "
            "DiscriminativeGraphBuilder(output='scores')."
        )

    def __repr__(self) -> str:
        return f"<TokenizedTexts: {len(self)} texts, {len(self.tokens.ids)} tokens>"

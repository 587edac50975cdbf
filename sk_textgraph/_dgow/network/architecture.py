"""The sizes and parts that are needed to build a network again."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Architecture:
    """What both models have. Each adds the sizes of its own node features."""

    n_classes: int
    window: int
    gnn: str | None
    n_layers: int
    sequence_model: str | None
    n_sequence_layers: int
    aggregator: str
    hidden_size: int
    mixed_precision: bool = False

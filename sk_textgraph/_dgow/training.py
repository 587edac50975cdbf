"""Training the network of the default model or of the published one."""

from collections.abc import Callable
from typing import Any

from sk_textgraph._base.batches import TrainingSet
from sk_textgraph._base.networks import History
from sk_textgraph._base.task import Task
from sk_textgraph._dgow.model import DGoWModel
from sk_textgraph._nn.batches import LOSSES, TagLoss, training_epochs
from sk_textgraph._nn.trainer import Training, Validate, train
from sk_textgraph._nn.walks import DGoWNetwork


def train_network(
    network: DGoWNetwork,
    training_sets: list[TrainingSet],
    snapshot: Callable[[], DGoWModel],
    task: Task,
    params: dict[str, Any],
    training: Training,
) -> History:
    """Train in place. ``snapshot`` gives the model as it stands, which validation then scores."""
    epochs = training_epochs(
        training_sets,
        network,
        batch_size=params["batch_size"],
        negatives=params["negatives"] if params["loss"] == "negative_sampling" else None,
        rng=task.rng,
        device=training.device,
    )
    loss = TagLoss() if task.has_tags else LOSSES[params["loss"]]()
    return train(network, loss, epochs, validator(snapshot, task, training), training)


def validator(snapshot: Callable[[], DGoWModel], task: Task, training: Training) -> Validate | None:
    return task.validator(lambda texts: snapshot().scores(texts.tokens, str(training.device)))

"""The progress bar of a fit on Dask."""

from tqdm.auto import tqdm

# Each stage, with about the percentage of a large fit that is done when it starts.
_STARTS = {
    "Reading": 0,
    "Tokenising": 3,
    "Counting edges": 18,
    "Counting by class": 26,
    "Solving": 42,
    "Joining the graphs": 88,
}


class Progress:
    def __init__(self, verbose: int) -> None:
        form = "{desc}{percentage:3.0f}%|{bar}| {elapsed}"
        self._bar = tqdm(total=100, bar_format=form, disable=not verbose)
        self._length = 0

    def start(self, stage: str) -> None:
        start = self._bar.n = _STARTS[stage]
        self._length = min(each for each in [*_STARTS.values(), 100] if each > start) - start
        self._bar.set_description(stage)

    def advance(self, share: float) -> None:
        """Note that this share of the present stage is done."""
        self._bar.update(share * self._length)

    def finish(self) -> None:
        self._bar.n = 100
        self.close()

    def close(self) -> None:
        self._bar.close()

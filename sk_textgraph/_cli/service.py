"""The HTTP service: a warm model, the watch on its file, and the routes."""

import asyncio
import json
import logging
import os
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from datetime import UTC, datetime
from typing import Annotated, Any

import numpy as np
from fastapi import FastAPI, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel, Field

from sk_textgraph import __version__
from sk_textgraph._cli.models import load_model
from sk_textgraph._cli.scores import Scorer

SETTINGS_VARIABLE = "SK_TEXTGRAPH_SERVE"  # uvicorn gives its workers no arguments
SECONDS_BETWEEN_LOOKS = 0.5
MOST_CHARACTERS = 100_000
MOST_ERRORS_SHOWN = 10
USUAL_TOP = 10  # labels in an answer, if the model has many and the request names no number
MOST_TOP = 1000
N_WARMING_TOKENS = 5000  # more than a process interprets before it loads the compiled code
UNREAD_KINDS = ("empty", "identifier", "ignore")

Text = Annotated[str, Field(max_length=MOST_CHARACTERS)]
Row = dict[str, Text | bool | int | float | None]
Answers = list[dict[str, Any]]

log = logging.getLogger("uvicorn.error")  # uvicorn's log of everything but requests


class Batch(BaseModel):
    """Texts, or rows if the model was fitted to a table."""

    texts: Annotated[list[Text], Field(fail_fast=True)] | None = None
    rows: Annotated[list[Row], Field(fail_fast=True)] | None = None


class ServedModel:
    """A loaded and warm model, which answers in JSON's types."""

    def __init__(self, path: str) -> None:
        self.modified = datetime.fromtimestamp(os.stat(path).st_mtime, UTC)
        loaded = load_model(path)
        model = getattr(loaded, "best_estimator_", loaded)
        if not hasattr(model, "decide"):
            raise ValueError(
                f"{path} holds a {type(model).__name__}, and only this package's classifiers, "
                "or a search over one, can be served."
            )
        self.model = model.set_params(n_jobs=1)
        self.classes = model.classes_.tolist()
        self.names = [as_key(each) for each in self.classes]
        # A Boolean class may be spelt as in JSON or as in Python.
        self._labels = {spell(each): each for each in self.classes for spell in (str, as_key)}
        self.scorer = Scorer(model)
        self.has_tags = self.scorer.has_tags
        kinds = getattr(model, "column_kinds_", {})
        self.columns = {name: kind for name, kind in kinds.items() if kind not in UNREAD_KINDS}
        self.field = "rows" if self.columns else "texts"
        self.can_explain = hasattr(model, "explain")
        self.has_confidence = False
        self._warm_up()

    def describe(self) -> dict[str, Any]:
        return {
            "estimator": type(self.model).__name__,
            "version": __version__,
            "modified": self.modified.isoformat(),
            "input": self.field,
            "columns": {as_key(name): kind for name, kind in self.columns.items()},
            "output": "tags" if self.has_tags else "label",
            "classes": self.classes,
            "can_explain": self.can_explain,
            "has_confidence": self.has_confidence,
        }

    def predict(self, items: list[Any], precision: float | None, top: int | None) -> Answers:
        X = self._read(items)
        if top is None and self.scorer.has_many_labels:
            top = USUAL_TOP
        scores = self.scorer.score(X, top or 1)
        best = None if top is None else scores.best(top)
        answers: Answers = []
        for row, (columns, shares, is_chosen) in enumerate(zip(*scores, strict=True)):
            chosen = [self.classes[column] for column in columns[is_chosen].tolist()]
            answer: dict[str, Any] = {"tags": chosen} if self.has_tags else {"label": chosen[0]}
            names = self.names
            if best is not None:
                # A tag that is given has its probability listed, even if it is not among the best.
                places = np.append(best[row], is_chosen.nonzero())
                names, shares = [names[column] for column in columns[places]], shares[places]
            answer["probabilities"] = dict(zip(names, shares.tolist(), strict=True))
            answers.append(answer)
        # The flag scores the texts a second time, so only those who ask pay for it.
        if precision is not None:
            flags: list[bool | None] = [None] * len(items)
            if self.has_confidence:
                flags = self.model.is_confident(X, precision).tolist()
            for answer, flag in zip(answers, flags, strict=True):
                answer["confident"] = flag
        return answers

    def explain(self, items: list[Any], name: str | None) -> Answers:
        if not self.can_explain:
            raise ValueError(f"This {type(self.model).__name__} cannot explain its answers.")
        if name is not None and name not in self._labels:
            raise ValueError("label is not one of the model's classes, which /model lists.")
        label = None if name is None else self._labels[name]
        return [
            {
                "label": why.label,
                "against": why.against,
                "score": float(why.score),
                "words": list(zip(why.words, why.totals.tolist(), strict=True)),
            }
            for why in self.model.explain(self._read(items), label=label)
        ]

    def _read(self, items: list[Any]) -> Any:
        if not self.columns:
            return items
        import pandas

        keys = [as_key(name) for name in self.columns]
        # A frame would take a mistyped name for an empty cell.
        for number, row in enumerate(items):
            if missing := [key for key in keys if key not in row]:
                raise ValueError(f"Row {number} lacks {missing}. Send null for an empty cell.")
        cells = [[row[key] for key in keys] for row in items]
        return pandas.DataFrame(cells, columns=list(self.columns), dtype=object)

    def _warm_up(self) -> None:
        """Take every route once, so that no request waits for an import or for the compiler."""
        text = "warm " * N_WARMING_TOKENS
        row = {as_key(name): text if k == "text" else None for name, k in self.columns.items()}
        items: list[Any] = [row or text]
        if row and text not in row.values():
            items *= N_WARMING_TOKENS
        self.predict(items, None, None)
        if self.can_explain:
            self.explain(items[:1], None)
        # Some classifiers lack the method, and it refuses if the file has no held-out scores.
        with suppress(AttributeError, ValueError):
            self.model.is_confident(self._read(items[:1]))
            self.has_confidence = True


class ModelFile:
    """The last good model at a path."""

    def __init__(self, path: str) -> None:
        self.path = path
        self._seen = self._stamp()
        self.served = ServedModel(path)

    def refresh(self) -> None:
        """Take up the file if it has changed, and is a whole model."""
        stamp = self._stamp()
        if stamp == self._seen:
            return
        self._seen = stamp
        try:
            served = ServedModel(self.path)
        except Exception as error:  # nothing in a file is a reason to stop answering
            log.warning("Kept the previous model: %s", error)
            return
        # A file that changed under the reader may have given a mixture, so it is read again later.
        if self._stamp() == stamp:
            self.served = served
            log.info("Took up the new %s", self.path)

    async def watch(self) -> None:
        while True:
            await asyncio.sleep(SECONDS_BETWEEN_LOOKS)
            await asyncio.to_thread(self.refresh)

    def _stamp(self) -> tuple[int, ...] | None:
        try:
            status = os.stat(self.path)
        except OSError:
            return None
        # ctime also moves when a copy keeps the old mtime, or a file is made readable.
        return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def make_app(
    path: str, precision: float | None, max_bytes: int, max_batch: int, top: int | None = None
) -> FastAPI:
    """Return the service, with its model already warm."""
    file = ModelFile(path)
    default_precision, default_top = precision, top

    @asynccontextmanager
    async def watching(app: FastAPI) -> AsyncIterator[None]:
        task = asyncio.create_task(file.watch())
        yield
        task.cancel()

    app = FastAPI(
        title="sk_textgraph", version=__version__, lifespan=watching, max_body_size=max_bytes
    )

    async def answer(method: Callable[..., Answers], batch: Batch, *options: Any) -> Response:
        # Read once, so that one model gives the whole answer.
        served = file.served
        items = getattr(batch, served.field)
        if items is None:
            raise ValueError(f'This model takes {{"{served.field}": [...]}}. See /model.')
        if len(items) > max_batch:
            raise ValueError(f"A request may hold {max_batch} {served.field}; got {len(items)}.")

        def work() -> Response:
            return as_json(method(served, items, *options))

        # One text is scored in about the time that a hand-over to a thread takes. A batch goes to
        # a thread, so that it keeps no other request waiting.
        return work() if len(items) == 1 else await run_in_threadpool(work)

    @app.post("/predict")
    async def predict(
        batch: Batch,
        precision: Annotated[float | None, Query(gt=0, lt=1)] = default_precision,
        top: Annotated[int | None, Query(ge=1, le=MOST_TOP)] = default_top,
    ) -> Response:
        """Give each text or row its class or its tags, and the probabilities of all or the top."""
        return await answer(ServedModel.predict, batch, precision, top)

    @app.post("/explain")
    async def explain(batch: Batch, label: str | None = None) -> Response:
        """Share out the score of the best class or tag, or of the one that you name."""
        return await answer(ServedModel.explain, batch, label)

    @app.get("/health")
    async def health() -> Response:
        """Answer once the model is warm."""
        return as_json({"status": "ok"})

    @app.get("/model")
    async def describe() -> Response:
        """Describe the model that is answering, and the limits on a request."""
        limits = {"max_bytes": max_bytes, "max_batch": max_batch}
        return as_json(file.served.describe() | limits)

    @app.exception_handler(ValueError)
    async def refuse_input(request: Request, error: ValueError) -> Response:
        return as_json({"detail": str(error)}, 422)

    @app.exception_handler(RequestValidationError)
    async def refuse_form(request: Request, error: RequestValidationError) -> Response:
        # FastAPI's own answer repeats the input, however large or private it is.
        detail = [
            {"type": each["type"], "loc": list(map(shorten, each["loc"])), "msg": each["msg"]}
            for each in error.errors()[:MOST_ERRORS_SHOWN]
        ]
        return as_json({"detail": detail}, 422)

    return app


def app_from_environment() -> FastAPI:
    return make_app(**json.loads(os.environ[SETTINGS_VARIABLE]))


def as_key(name: Any) -> str:
    """Return a class or a column's name as the key of a JSON object."""
    return json.dumps(name) if isinstance(name, bool) else str(name)


def shorten(place: str | int) -> str | int:
    return place[:100] if isinstance(place, str) else place


def as_json(content: Any, status: int = 200) -> Response:
    """Return a response without FastAPI's encoder, which visits every probability in Python."""

    def plain(value: Any) -> Any:
        return value.item() if isinstance(value, np.generic) else str(value)

    body = json.dumps(content, separators=(",", ":"), default=plain)
    return Response(body, status, media_type="application/json")

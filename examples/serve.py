"""Serve a saved classifier over HTTP. It needs fastapi and uvicorn, and pandas for a table.

Usage: MODEL=model.joblib uvicorn --app-dir examples --factory serve:make_app
Then:  curl localhost:8000/predict --json '{"texts": ["Invert a matrix."]}'
Or:    curl localhost:8000/predict --json '{"rows": [{"title": "Love it", "price": 160}]}'
"""

import os
from typing import Annotated

import joblib
from fastapi import FastAPI
from fastapi.responses import JSONResponse
from pydantic import BaseModel, Field

Text = Annotated[str, Field(max_length=100_000)]


class Texts(BaseModel):
    texts: Annotated[list[Text], Field(max_length=1000)]

    def read(self, model):
        return self.texts


class Rows(BaseModel):
    rows: Annotated[list[dict[str, Text | bool | int | float | None]], Field(max_length=1000)]

    def read(self, model):
        import pandas

        kinds = model.column_kinds_
        needed = [name for name in kinds if kinds[name] not in ("empty", "identifier", "ignore")]
        # A frame would take a mistyped name for an empty cell.
        for number, row in enumerate(self.rows):
            if missing := [name for name in needed if name not in row]:
                raise ValueError(f"Row {number} lacks {missing}. Send null for an empty cell.")
        return pandas.DataFrame(self.rows, columns=needed, dtype=object)


def make_app():
    model = joblib.load(os.environ["MODEL"]).set_params(n_jobs=1)
    classes = model.classes_.tolist()
    if hasattr(model, "column_kinds_"):
        Request, sample = Rows, Rows(rows=[dict.fromkeys(model.column_kinds_)])
    else:
        Request, sample = Texts, Texts(texts=["warm up " * 5000])
    # The model loads its compiled code now, and not during a request.
    model.predict_proba(sample.read(model))
    model.explain(sample.read(model))
    app = FastAPI(title="sk_textgraph")

    def decide(probabilities):
        if hasattr(model, "thresholds_"):
            return {"tags": model.classes_[probabilities > model.thresholds_].tolist()}
        return {"label": classes[probabilities.argmax()]}

    @app.exception_handler(ValueError)
    def refuse(_, error):
        return JSONResponse({"detail": str(error)}, 422)

    # FastAPI runs plain functions on threads, which may share a model.
    @app.post("/predict")
    def predict(request: Request):
        """Give each text or row its class or its tags, and all the probabilities."""
        return [
            decide(row) | {"probabilities": dict(zip(classes, row.tolist(), strict=True))}
            for row in model.predict_proba(request.read(model))
        ]

    @app.post("/explain")
    def explain(request: Request, label: str | None = None):
        """Share out the score of the best class or tag, or of the one that you name."""
        label = {str(each): each for each in classes}.get(label, label)
        return [
            {
                "label": why.label,
                "against": why.against,
                "score": float(why.score),
                "words": list(zip(why.words, why.totals.tolist(), strict=True)),
            }
            for why in model.explain(request.read(model), label=label)
        ]

    return app

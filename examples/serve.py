"""Serve a saved classifier of texts over HTTP. It needs fastapi and uvicorn, and no torch.

Usage: MODEL=model.joblib uvicorn --app-dir examples --factory serve:make_app
Then:  curl localhost:8000/predict --json '{"texts": ["Invert a matrix."]}'
"""

import os
from typing import Annotated

import joblib
from fastapi import FastAPI
from pydantic import BaseModel, Field


class Request(BaseModel):
    texts: Annotated[list[Annotated[str, Field(max_length=100_000)]], Field(max_length=1000)]


def make_app():
    model = joblib.load(os.environ["MODEL"], mmap_mode="r").set_params(n_jobs=1)
    classes = model.classes_.tolist()
    # So many tokens make it load its compiled code now, and not during a request.
    model.predict_proba(["warm up"] * 5000)
    model.explain(["warm up"])
    app = FastAPI(title="sk_textgraph")

    # FastAPI runs plain functions on threads, which may share a model.
    @app.post("/predict")
    def predict(request: Request):
        """Give each text its likeliest class, and every class's probability."""
        return [
            {
                "label": classes[row.argmax()],
                "probabilities": dict(zip(classes, row.tolist(), strict=True)),
            }
            for row in model.predict_proba(request.texts)
        ]

    @app.post("/explain")
    def explain(request: Request):
        """Say what each word added to the lead of a text's class over the runner-up."""
        return [
            {
                "label": why.label,
                "against": why.against,
                "words": list(zip(why.words, why.totals.tolist(), strict=True)),
            }
            for why in model.explain(request.texts)
        ]

    return app

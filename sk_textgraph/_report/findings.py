"""What a reader should know before believing the figures, in plain words."""

from collections.abc import Iterator
from typing import Any

from sk_textgraph._report.scores import FEWEST_TO_JUDGE, wilson_interval
from sk_textgraph._report.words import (
    SCORE_TITLES,
    count,
    label_noun,
    list_names,
    percent,
    points,
)

_LEAST_GAP = 0.05  # between confidence and precision, that is worth a finding
_LEAST_REPEATS = 0.005  # of the texts; fewer cannot move a score by half a point
_DRIFTS = {
    "length": ("they are shorter", "they are longer"),
    "unknown_words": ("fewer of their words are unknown", "more of their words are unknown"),
    "confidence": ("the model is less sure of them", "the model is surer of them"),
}

Findings = Iterator[tuple[str, str]]  # each one's kind and text


def list_findings(data: dict[str, Any], leaking_columns: list[Any]) -> list[dict[str, str]]:
    """Return the findings of a report's data, with the gravest first."""
    findings = list(_of_leaks(leaking_columns))
    if data["drift"]:
        findings += [*_of_repeats(data["drift"], bool(data["scores"])), *_of_drift(data)]
    if data["scores"]:
        findings += [*_of_scores(data), *_of_classes(data), *_of_confidence(data["confidence"])]
    if data["comparison"]:
        findings += _of_comparison(data)
    return [{"kind": kind, "text": text} for kind, text in findings]


def _of_leaks(columns: list[Any]) -> Findings:
    for name in columns:
        text = (
            f"The column {list_names([name])} alone gave the label away in training. If it is "
            "filled in only once the label is known, the model will fail in use, whatever it "
            "scores on old rows. In that case, drop the column and fit again."
        )
        yield "leaking_column", text


def _of_repeats(drift: dict[str, Any], has_scores: bool) -> Findings:
    if (drift["n_repeats"] or 0) < _LEAST_REPEATS * drift["n_texts"]:
        return
    text = (
        f"About {drift['n_repeats']:,} of the {count(drift['n_texts'], 'text')} checked "
        f"({percent(drift['n_repeats'] / drift['n_texts'])}) are copies of training texts."
    )
    if has_scores:
        text += " They flatter the scores, unless texts will repeat as often in use."
    yield "repeats", text


def _of_drift(data: dict[str, Any]) -> Findings:
    drift = data["drift"]
    if not drift["has_drifted"]:
        return
    signs = [
        _DRIFTS[each["name"]][each["now"] > each["training"]]
        for each in drift["measures"]
        if each["has_drifted"]
    ]
    if shifted := [each["label"] for each in drift["classes"] if each["has_drifted"]]:
        signs.append(f"the share predicted has changed for {list_names(shifted)}")
    text = "These texts differ from the training texts"
    text += f": {'; '.join(signs)}." if signs else "."
    if words := [each["word"] for each in drift["new_words"] + drift["rising_words"]]:
        text += f" New or commoner words include {list_names(words[:5])}."
    if not data["scores"]:
        text += " Label a sample of them to see whether the model still holds."
    yield "drift", text


def _of_scores(data: dict[str, Any]) -> Findings:
    name, score = next(iter(data["scores"].items()))
    if score["low"] <= score["majority"] < 1:
        text = (
            "These texts do not show that the model beats always answering "
            f"{list_names([data['majority_label']])}. {SCORE_TITLES[name]} is "
            f"{percent(score['value'])} for the model, and {percent(score['majority'])} for that."
        )
        yield "no_better_than_majority", text


def _of_classes(data: dict[str, Any]) -> Findings:
    noun = label_noun(data)
    if unseen := [each for each in data["classes"] if not each["in_training"]]:
        unseen.sort(key=lambda each: -each["n_texts"])
        n_texts = sum(each["n_texts"] for each in unseen)
        text = (
            f"Training lacked {count(len(unseen), noun)}, which the model can therefore never "
            f"predict: {list_names([each['label'] for each in unseen])}. That accounts for "
            f"{count(n_texts, 'missed label')}."
        )
        yield "unseen_classes", text
    small = [
        each["label"]
        for each in data["classes"]
        if each["in_training"] and each["n_texts"] < FEWEST_TO_JUDGE
    ]
    if small:
        text = (
            f"With fewer than {FEWEST_TO_JUDGE} texts here, {count(len(small), noun)} cannot be "
            f"judged: {list_names(small)}."
        )
        yield "small_classes", text


def _of_confidence(confidence: dict[str, Any] | None) -> Findings:
    if confidence is None:
        return
    claimed, reached = confidence["mean_confidence"], confidence["precision"]
    _, high = wilson_interval(reached, confidence["n_answers"])
    if claimed > max(high, reached + _LEAST_GAP):
        text = (
            f"The model is too sure of itself: it gives its answers {percent(claimed)} on average, "
            f"but {percent(reached)} of them are right."
        )
        yield "overconfident", text


def _of_comparison(data: dict[str, Any]) -> Findings:
    comparison = data["comparison"]
    n_rows = len(comparison["rows"])
    text = (
        f"The two models differ on {n_rows:,} of {count(data['n_texts'], 'text')} "
        f"({percent(n_rows / data['n_texts'])})."
    )
    if data["scores"] and n_rows:
        name, score = next(iter(comparison["scores"].items()))
        verdict = "These texts cannot tell which is better"
        if score["low"] > 0:
            verdict = "This model is the better one"
        elif score["high"] < 0:
            verdict = "The other model is the better one"
        text += (
            f" {verdict}. {SCORE_TITLES[name]}, less the other's, is {points(score['lead'])} "
            f"points, and probably from {points(score['low'])} to {points(score['high'])}."
        )
    yield "comparison", text

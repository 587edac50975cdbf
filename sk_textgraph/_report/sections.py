"""A report's data as sections of sentences, tables, charts and quotations."""

from collections.abc import Iterator
from typing import Any

from sk_textgraph._data.shortlists import FEW_CLASSES
from sk_textgraph._report import blocks
from sk_textgraph._report.blocks import Block, Chart, Curve, Quote, Quotes, Section, Table
from sk_textgraph._report.scores import FEWEST_TO_JUDGE
from sk_textgraph._report.words import (
    SCORE_TITLES,
    count,
    label_noun,
    list_names,
    percent,
    percent_range,
    points,
    printable,
    quote,
    show_name,
)

Data = dict[str, Any]
Blocks = Iterator[Block]

_MEANINGS = {
    "accuracy": "The share of the texts whose {noun} the model gets exactly right.",
    "balanced_accuracy": "The share of a class's texts that are right, averaged so that a small "
    "class counts as much as a large one.",
    "macro_f1": "Falls both when a {one} is missed and when it is wrongly given. Each {one} "
    "counts alike.",
    "micro_f1": "Falls both when a tag is missed and when it is wrongly given. Common tags count "
    "most.",
}
_MEASURES = {
    "length": "Words in a typical text",
    "unknown_words": "Words never seen in training",
    "confidence": "The model's mean confidence",
}
_WORD_LISTS = {
    "new_words": "New words",
    "rising_words": "Words that have become commoner",
    "falling_words": "Words that have become rarer",
}
_N_ROWS_OF_MANY = 50  # classes in a table
_N_OPEN = 5  # doubtful labels that show without unfolding
_FEWEST_IN_A_BIN = 5  # answers; a point of fewer is mostly noise


def report_title(data: Data) -> str:
    noun = "labelled text" if data["scores"] else "unlabelled text"
    return f"{show_name(data['model'])} on {count(data['n_texts'], noun)}"


def list_sections(data: Data) -> list[Section]:
    """Return the sections whose part of the data is there, in the order of reading."""
    plan = [
        ("scores", "How good it is", _scores),
        ("model", "Findings", _findings),
        ("comparison", "Against the other model", _comparison),
        ("at_k", "Its best few", _at_k),
        ("classes", f"By {label_noun(data)}", _classes),
        ("confusions", "What it confuses", _confusions),
        ("confidence", "How much it can answer alone", _confidence),
        ("doubtful_labels", "Labels that may be wrong", _doubtful_labels),
        ("table", "What each column adds", _columns),
        ("top_words", "The words that it goes by", _top_words),
    ]
    if not data["scores"]:  # with labels, drift is just a finding
        plan.append(("drift", "Beside the training texts", _drift))
    return [Section(title, list(make(data))) for part, title, make in plan if data[part]]


def _findings(data: Data) -> Blocks:
    if data["findings"]:
        yield blocks.Bullets(items=[each["text"] for each in data["findings"]])
    if not data["scores"] and not data["drift"]["has_drifted"]:
        yield Block("No drift was found: these texts are much like the training texts.")
    elif not data["findings"]:
        yield Block("None of the checks found anything amiss.")
    if not data["drift"]:
        yield Block(
            "Repeats and drift were not checked, since this model keeps no summary of its "
            "training texts."
        )


def _scores(data: Data) -> Blocks:
    nouns = {"noun": "set of tags" if data["has_tags"] else "class", "one": label_noun(data)}
    cards = [
        blocks.Card(
            SCORE_TITLES[name],
            percent(score["value"]),
            [
                f"probably {percent_range(score['low'], score['high'])}",
                f"baseline {percent(score['majority'])}",
            ],
            _MEANINGS[name].format(**nouns),
        )
        for name, score in data["scores"].items()
    ]
    yield blocks.Cards(cards=cards)
    yield Block(
        "Each range is a 95% interval: where the score would probably lie on many more texts like "
        f"these. The baseline always answers the commonest {label_noun(data)}, "
        f"{quote(data['majority_label'])}."
    )


def _at_k(data: Data) -> Blocks:
    noun = label_noun(data)
    yield Block(
        f"Take each text's k likeliest answers, as predict_top gives them. Precision is the share "
        f"of those that are right. Recall is how often a text's {noun} is among them."
    )
    rows = [
        [str(each["k"]), percent(each["precision"]), percent(each["recall"])]
        for each in data["at_k"]
    ]
    yield Table(header=["k", "Precision", "Recall"], rows=rows)


def _by_label(data: Data, header: list[str], rows: list[list[str]], n_worded: int = 1) -> Blocks:
    """Yield a table with a row for each class, or only its first rows if there are many."""
    shown = rows if len(rows) <= FEW_CLASSES else rows[:_N_ROWS_OF_MANY]
    yield Table(header=[label_noun(data).title(), *header], rows=shown, n_worded=n_worded)
    if len(shown) < len(rows):
        yield Block(f"These are {len(shown)} of {len(rows):,}. The report's data has them all.")


def _classes(data: Data) -> Blocks:
    noun = label_noun(data)
    yield Block(
        f"Precision is how often the model is right when it gives a {noun}. Recall is how many of "
        f"that {noun}'s texts it finds. F1 combines the two. The weakest come first, and those "
        f"with fewer than {FEWEST_TO_JUDGE} texts last."
    )
    records = sorted(
        (each for each in data["classes"] if each["f1"] is not None),
        key=lambda each: (each["n_texts"] < FEWEST_TO_JUDGE, each["f1"]),
    )
    rows = [
        [
            show_name(each["label"]),
            f"{each['n_texts']:,}",
            *(percent(each[name]) for name in ("f1", "precision", "recall")),
            percent_range(each["recall_low"], each["recall_high"]),
        ]
        for each in records
    ]
    yield from _by_label(data, ["Texts", "F1", "Precision", "Recall", "Recall, probably"], rows)


def _confusions(data: Data) -> Blocks:
    if matrix := data["confusion_matrix"]:
        # Columns go by number, since a dozen names would not fit across a page.
        numbers = [str(place + 1) for place in range(len(matrix["labels"]))]
        rows, shades = [], []
        for place, (label, counts) in enumerate(
            zip(matrix["labels"], matrix["counts"], strict=True)
        ):
            rows.append([f"{place + 1}. {show_name(label)}", *(f"{n:,}" for n in counts)])
            shades.append([-n / max(sum(counts), 1) for n in counts])
            shades[-1][place] *= -1
        yield Block("Each row counts one label's texts by the number of the class predicted.")
        yield Table(header=["Label", *numbers], rows=rows, shades=shades)

    yield Block("The commonest errors, with examples:")
    for place, each in enumerate(data["confusions"]):
        line = (
            f"{quote(each['label'])} taken for {quote(each['predicted'])}: "
            f"{count(each['n_texts'], 'text')}, or {percent(each['share'])} of that "
            f"{label_noun(data)}"
        )
        yield Quotes(line, list(map(_quote_example, each["examples"])), is_open=place == 0)


def _confidence(data: Data) -> Blocks:
    overall = data["confidence"]
    groups = {"All answers": overall}
    groups |= {f"Answers of {quote(each['label'])}": each for each in overall["worst_classes"]}
    answer = "Each tag that the model gives" if data["has_tags"] else "Each answer"
    yield Block(
        f"{answer} comes with a probability, its confidence. Keeping only the surest answers, and "
        "passing the rest to a person, should raise the share that is right. A model is well "
        "calibrated if, of the answers that it gives 80%, about 80% are right. This one is "
        f"{100 * overall['calibration_error']:.1f} points off on average."
    )
    answered, calibration = [], []
    for name, group in groups.items():
        answered.append(Curve(name, [(at["share"], at["precision"]) for at in group["answered"]]))
        bins = [each for each in group["calibration"] if each["n_answers"] >= _FEWEST_IN_A_BIN]
        calibration.append(Curve(name, [(at["confidence"], at["precision"]) for at in bins]))
    yield blocks.Charts(
        charts=[
            Chart("Share answered, surest first", "Share right", answered),
            Chart("Confidence", "Share right", calibration, has_diagonal=True),
        ]
    )

    def precision_of_surest(group: Data, share: float) -> str:
        return percent(next(at["precision"] for at in group["answered"] if at["share"] >= share))

    rows = [
        [
            name,
            percent(group["mean_confidence"]),
            *(precision_of_surest(group, share) for share in (1, 0.75, 0.5)),
        ]
        for name, group in groups.items()
    ]
    yield Table(header=["", "Confidence", "Right", "Of the surest ¾", "Of the surest ½"], rows=rows)

    if marks := data["is_confident"]:
        yield Block(
            "The model's is_confident marks the texts that can go unchecked at a precision that "
            f"you ask for. This is how it does on {marks['n_texts']:,} of these texts:"
        )
        rows = [
            [
                f"{level['asked']:.0%}",
                percent(level["share"]),
                percent(level["precision"]),
                percent_range(level["low"], level["high"]),
            ]
            for level in marks["levels"]
        ]
        yield Table(header=["Asked", "Marked", "Right", "Probably"], rows=rows)


def _doubtful_labels(data: Data) -> Blocks:
    quotes = list(map(_quote_example, data["doubtful_labels"]))
    yield Block("The model contradicts these labels most surely. Either it or the label is wrong.")
    yield Quotes("The most doubtful", quotes[:_N_OPEN], is_open=True)
    if rest := quotes[_N_OPEN:]:
        yield Quotes(f"The next {len(rest)}", rest)


def _columns(data: Data) -> Blocks:
    table = data["table"]
    yield Block(
        f"{SCORE_TITLES[table['score']]} falls by so many points when a column is shuffled among "
        f"{count(table['n_texts'], 'row')}. Columns that repeat each other each seem to add little."
    )
    columns = sorted(
        table["columns"], key=lambda each: (each["adds"] is None, -(each["adds"] or 0))
    )
    rows = [
        [
            show_name(each["name"]),
            each["kind"] + (", gives the label away" if each["is_leaking"] else ""),
            "unused" if each["adds"] is None else points(each["adds"]),
        ]
        for each in columns
    ]
    yield Table(header=["Column", "Read as", "Adds"], rows=rows, n_worded=2)


def _top_words(data: Data) -> Blocks:
    records = data["top_words"]
    if len(records) > FEW_CLASSES:
        sizes = {each["label"]: each["n_texts"] for each in data["classes"]}
        records = sorted(records, key=lambda each: -sizes[each["label"]])
    rows = [
        [show_name(each["label"]), " · ".join(map(show_name, each["words"]))] for each in records
    ]
    yield from _by_label(data, ["Strongest words"], rows, n_worded=2)


def _comparison(data: Data) -> Blocks:
    comparison = data["comparison"]
    text = f"The other model is a {show_name(comparison['model'])}."
    if not data["scores"]:
        yield Block(text)
    else:
        yield Block(
            f"{text} This one alone is right on {count(comparison['n_only_model_right'], 'text')}, "
            f"and the other alone on {comparison['n_only_against_right']:,}. A lead is in points, "
            "and may be chance if its 95% interval holds zero."
        )
        rows = [
            [
                SCORE_TITLES[name],
                percent(score["value"]),
                percent(score["against"]),
                points(score["lead"]),
                f"{points(score['low'])} to {points(score['high'])}",
            ]
            for name, score in comparison["scores"].items()
        ]
        yield Table(header=["Score", "This", "Other", "Lead", "Probably"], rows=rows)
    if examples := comparison["examples"]:
        line = f"Where they differ: {len(examples)} of {count(len(comparison['rows']), 'text')}"
        yield Quotes(line, list(map(_quote_example, examples)), is_open=not data["scores"])


def _drift(data: Data) -> Blocks:
    drift = data["drift"]
    yield Block(
        f"The model learnt from {count(drift['n_training_texts'], 'text')}. Without labels, this "
        "can show that the texts have changed, but not whether the answers are still right."
    )

    def compare(name: str, record: Data, show: Any = percent) -> list[str]:
        changed = "yes" if record["has_drifted"] else "no"
        return [name, show(record["training"]), show(record["now"]), changed]

    header = ["Training", "Now", "Changed"]
    rows = [
        compare(_MEASURES[each["name"]], each, _words if each["name"] == "length" else percent)
        for each in drift["measures"]
    ]
    yield Table(header=["Measure", *header], rows=rows)

    noun = label_noun(data)
    classes = sorted(
        drift["classes"],
        key=lambda each: (not each["has_drifted"], -abs(each["now"] - each["training"])),
    )
    yield Block(f"Each {noun}'s share of the training texts, and of the predictions now:")
    rows = [compare(show_name(each["label"]), each) for each in classes]
    yield from _by_label(data, header, rows)

    for part, title in _WORD_LISTS.items():
        if drift[part]:
            rows = [
                [show_name(each["word"]), percent(each["training"]), percent(each["now"])]
                for each in drift[part]
            ]
            yield Block(f"{title}, and the share of the texts that hold them:")
            yield Table(header=["Word", "Training", "Now"], rows=rows)
    if drift["new_categories"]:
        rows = [
            [show_name(each["column"]), show_name(each["value"]), percent(each["now"])]
            for each in drift["new_categories"]
        ]
        yield Block("Categories that training lacked, and their share of the rows:")
        yield Table(header=["Column", "Value", "Now"], rows=rows, n_worded=2)


def _words(n_words: float | None) -> str:
    return "–" if n_words is None else f"{n_words:,.0f}"


def _quote_example(example: Data) -> Quote:
    def spell(labels: Any) -> str:
        return (list_names(labels) or "no tag") if isinstance(labels, list) else quote(labels)

    facts = [f"labelled {spell(example['label'])}"] if "label" in example else []
    facts.append(f"predicted {spell(example['predicted'])}")
    if "against" in example:
        facts.append(f"the other model says {spell(example['against'])}")
    elif isinstance(example["predicted"], list):
        facts.append(f"with {percent(example['probability'])} for {quote(example['explained'])}")
    else:
        facts[-1] += f" at {percent(example['probability'])}"

    text = example["text"]
    pieces = []
    done = 0
    for each in example["highlights"]:
        pieces.append((text[done : each["start"]], 0.0))
        pieces.append((text[each["start"] : each["end"]], each["weight"]))
        done = each["end"]
    pieces.append((text[done:], 0.0))
    caption = f"Row {example['row']}: {', '.join(facts)}"
    shown = [(printable(piece), weight) for piece, weight in pieces if piece]
    return Quote(caption, shown, quote(example.get("explained")))

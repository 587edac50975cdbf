"""The forms of a report: JSON, text, the page, and the page in a real browser."""

import html
import json
import os
import re
import shutil
import subprocess
import sys
from functools import cache

import numpy as np
import pandas as pd
import pytest
from corpora import topical
from scripted import Scripted, drift_summary

from sk_textgraph import LinearDGoWClassifier, Report, evaluate

MARKUP = "<img src=x onerror=top.ran=1>$a$\x1b[2J\u202e"
ARABIC = "ارتفع سعر النفط اليوم"
BROWSERS = ["chromium", "chromium-browser", "google-chrome"]


@cache
def awkward_report():
    """Markup, a terminal's escape and an override are in a label, a word and a text."""
    texts, labels = topical(90)
    word = "".join(MARKUP.split())
    texts = [text.replace("oil", word) for text in texts]
    labels = [{"energy": MARKUP, "food": "طعام"}.get(label, label) for label in labels]
    model = LinearDGoWClassifier(tokenizer=str.split, random_state=0).fit(texts, labels)
    texts += [f"{ARABIC} {word} crude", f"</div>{MARKUP} \ud800 goal {'w' * 300}"]
    labels += ["طعام", "طعام"]
    return evaluate(model, texts, labels, against=LinearDGoWClassifier().fit(texts[:2], labels[:2]))


def awkward_drift():
    model = Scripted.answering("a", ["a"], compare_with_training=lambda X: drift_summary(MARKUP))
    return model.report()


def awkward_table():
    texts, labels = topical(60)
    rows = pd.DataFrame({"text": texts, MARKUP: [MARKUP, "b"] * 30})
    return evaluate(LinearDGoWClassifier(random_state=0).fit(rows, labels), rows, labels[::-1])


@pytest.mark.parametrize("make_report", [awkward_report, awkward_drift, awkward_table])
def test_users_text_stays_text(make_report, tmp_path):
    report = make_report()
    page = report.to_html(tmp_path / "page.html")
    assert (tmp_path / "page.html").read_text("utf-8") == page
    assert "&lt;img src=x" in page
    assert not re.search(r"<img|<script|<link|url\(|@import|https?:", page)
    assert r"<img src=x onerror=top.ran=1>$a$\x1b[2J\u202e" in str(report)
    assert not re.search("[\x1b\u202e\ud800]", page + str(report))
    assert "$a$" not in report._repr_html_()


def test_the_data_is_strict_json_and_is_all_that_a_report_needs():
    def leaves(value):
        if type(value) not in (dict, list):
            return [value]
        parts = [*value, *value.values()] if isinstance(value, dict) else value
        return [leaf for part in parts for leaf in leaves(part)]

    report = awkward_report()
    data = report.to_dict()
    assert {type(leaf) for leaf in leaves(data)} == {str, int, float, bool, type(None)}
    assert json.loads(report.to_json(), parse_constant=pytest.fail) == data
    assert Report(data).to_html() == report.to_html()
    data["scores"].clear()
    assert report.to_dict()["scores"]


def test_a_report_of_many_classes_stays_short():
    names = [f"{i} {'<&>' * 40}" for i in range(1500)]
    answers = np.arange(1500)
    answers[:12] = 700
    report = Scripted(names, np.eye(1500)[answers]).report([names[3]] * 12 + names[12:])
    assert report.to_dict()["confusion_matrix"] is None
    assert re.search("“3 .*” taken for “700 .*”: 12 texts", " ".join(str(report).split()))
    assert len(str(report).splitlines()) < 120
    assert len(report.to_html().encode()) < 500_000


def test_columns_line_up_in_a_terminal():
    report = Scripted.answering(["ab", "日本"], ["ab", "日本"]).report(["ab", "日本"])
    assert "\n  ab         1  100.0%" in str(report)
    assert "\n  日本       1  100.0%" in str(report)


def test_importing_the_package_does_not_import_jinja():
    code = "import sys, sk_textgraph; sys.exit('jinja2' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


# The report has no script, so this page holds it in frames of two widths and measures it there.
HARNESS = """<!DOCTYPE html><meta charset="utf-8">
<div id="notebook"><h1>a</h1><p class="note">b</p><table><tr><td>c</table><mark>d</mark></div>
<div id="output"></div>
<iframe width="340" srcdoc="PAGE"></iframe><iframe width="1300" srcdoc="PAGE"></iframe>
<template>FRAGMENT</template>
<script>
const looks = () => [document.body, ...notebook.querySelectorAll("*")].map(element => {
  const style = getComputedStyle(element);
  return [style.font, style.color, style.background, style.margin, style.padding].join();
}).join();
onload = () => {
  const frames = [...document.querySelectorAll("iframe")].map(({contentDocument: page}) => {
    page.querySelectorAll("details").forEach(each => each.open = true);
    const all = selector => [...page.querySelectorAll(selector)];
    return {
      overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
      cardRows: new Set(all(".cards > div").map(card => card.offsetTop)).size,
      rightToLeft: all(".text:dir(rtl)").map(each => each.textContent),
      curveWidth: Math.max(...all(".charts .c0").map(each => each.getBBox().width)),
      loaded: all("img, script, link, iframe").length,
    };
  });
  const before = looks();
  output.append(document.querySelector("template").content);
  const width = getComputedStyle(output.querySelector(".sktg")).maxWidth;
  const found = {frames, width, restyled: looks() != before, ran: "ran" in window};
  document.documentElement.textContent = JSON.stringify(found);
};
</script>"""


def test_the_page_in_a_browser(tmp_path):
    browser = next(filter(None, map(shutil.which, BROWSERS)), None)
    if browser is None:
        pytest.skip("needs Chromium or Chrome on PATH")
    report = awkward_report()
    harness = HARNESS.replace("FRAGMENT", report._repr_html_())
    path = tmp_path / "harness.html"
    path.write_text(harness.replace("PAGE", html.escape(report.to_html())), "utf-8")
    flags = [
        "--headless",
        "--disable-gpu",
        "--disable-quic",
        "--no-first-run",
        "--disable-background-networking",
        "--disable-component-update",
        "--disable-sync",
        "--host-resolver-rules=MAP * ~NOTFOUND",
        f"--user-data-dir={tmp_path / 'profile'}",
    ]
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        flags.append("--no-sandbox")  # without which it refuses to start as root
    command = [browser, *flags, "--dump-dom", path.as_uri()]
    dom = subprocess.run(command, capture_output=True, check=True, timeout=120).stdout.decode()
    found = json.loads(html.unescape(dom[dom.index("{") : dom.rindex("}") + 1]))

    assert (found["ran"], found["restyled"], found["width"]) == (False, False, "880px")
    assert [frame["cardRows"] for frame in found["frames"]] == [3, 1]
    for frame in found["frames"]:
        assert frame["overflow"] == frame["loaded"] == 0
        assert {text[: len(ARABIC)] for text in frame["rightToLeft"]} == {ARABIC}
        assert frame["curveWidth"] > 200

import csv
from pathlib import Path

import joblib
import pandas as pd
import pytest
from click.testing import CliRunner
from corpora import topical

from sk_textgraph import LinearDGoWClassifier
from sk_textgraph._cli.main import main


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Run the command in an empty folder, and require an exit code."""
    monkeypatch.chdir(tmp_path)

    def invoke(line, *more, code=0, stdin=None):
        result = CliRunner().invoke(main, [*line.split(), *more], stdin, catch_exceptions=False)
        assert result.exit_code == code, result.stderr
        if code == 1:
            assert result.stderr.splitlines()[-1].startswith("Error: ")
        return result

    return invoke


@pytest.fixture(scope="session")
def text_model():
    texts, labels = topical(300)
    X = pd.DataFrame({"text": texts})
    return LinearDGoWClassifier(random_state=0).fit(X, labels.tolist())


@pytest.fixture
def saved(run, text_model):
    """A model of the column "text", as the file m."""
    joblib.dump(text_model, "m")
    return text_model


@pytest.fixture
def save_csv():
    def save(name, **columns):
        with Path(name).open("w", encoding="utf-8", newline="") as file:
            csv.writer(file).writerows([list(columns), *zip(*columns.values(), strict=True)])

    return save

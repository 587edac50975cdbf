"""From a CSV file to a saved model, its report and an explanation. Needs pandas.

Every column but the labels' is read as a text, a category, a number or a date, as its cells
suggest. A quarter of the rows are held out for the report, and the saved model learns from all.
"""

import argparse
import re

import joblib
import pandas as pd
from sklearn.metrics import classification_report
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import MultiLabelBinarizer

from sk_textgraph import DGoWClassifier

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("file")
parser.add_argument("label", help="the column of labels")
parser.add_argument("model", nargs="?", default="model.joblib", help="default: model.joblib")
parser.add_argument("--tags", metavar="SEPARATORS", help='split the labels at any of these: ",;"')
parser.add_argument("--text-columns", nargs="+", default="auto", help="default: judge by the cells")
parser.add_argument("--delimiter", default=",", help="between the columns; default: a comma")
parser.add_argument("--encoding", default="utf-8", help="such as cp1252; default: utf-8")
options = parser.parse_args()

# As strings, so that pandas does not turn a text that reads "NA" or "42" into something else.
reading = {"sep": options.delimiter, "encoding": options.encoding, "keep_default_na": False}
try:
    X = pd.read_csv(options.file, dtype=str, **reading)
except (OSError, ValueError) as error:
    parser.error(f"{error}\nCheck the file's name, --encoding and --delimiter.")
if options.label not in X:
    parser.error(f"The columns are {list(X)}. Check {options.label!r}, and --delimiter.")
y = X.pop(options.label).str.strip()
if options.tags:
    y = y.str.split(f"[{re.escape(options.tags)}]").map(lambda cell: {*map(str.strip, cell)} - {""})
else:
    X, y = X[y != ""], y[y != ""]
if unsplit := [label for label in y.explode().dropna() if re.search("[,;|]", label)]:
    print(f"Warning: {unsplit[0]!r} is read as one label. To split it, pass --tags ',;|'.\n")

model = DGoWClassifier(text_columns=options.text_columns, random_state=0)
X_train, X_test, y_train, y_test = train_test_split(X, y, random_state=0)
predicted = model.fit(X_train, y_train).predict(X_test)
names = None
if options.tags:
    binarizer = MultiLabelBinarizer().fit(y)
    y_test, predicted = binarizer.transform(y_test), binarizer.transform(predicted)
    names = binarizer.classes_
print(classification_report(y_test, predicted, target_names=names, zero_division=0))

model.fit(X, y)
for column, kind in getattr(model, "column_kinds_", {}).items():  # one column is just texts
    print(f"{column}: {kind}")
joblib.dump(model, options.model)
print(f"\nSaved {options.model}. Its reasons for one row:\n")
print(joblib.load(options.model).explain(X[:1]))

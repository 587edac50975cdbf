"""From a CSV file to a saved model, its report and an explanation. Needs pandas.

Every column but the labels' is read as a text, a category, a number or a date, as its cells
suggest. A quarter of the rows are held out for the report, and the saved model learns from all.
"""

import argparse

import joblib
import pandas as pd
from sklearn.metrics import classification_report
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import MultiLabelBinarizer

from sk_textgraph import DGoWClassifier

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("file")
parser.add_argument("label", help="the column of labels")
parser.add_argument("model", nargs="?", default="model.joblib", help="where to save the model")
parser.add_argument("--tags", metavar="SEPARATOR", help="a row has any number of labels")
options = parser.parse_args()

# As strings, so that pandas does not turn a text that reads "NA" or "42" into something else.
X = pd.read_csv(options.file, dtype=str, keep_default_na=False)
if options.label not in X:
    parser.error(f"There is no column {options.label!r}. The columns are {list(X)}.")
y = X.pop(options.label).str.strip()
if options.tags:
    y = y.map(lambda cell: {tag.strip() for tag in cell.split(options.tags)} - {""})
else:
    X, y = X[y != ""], y[y != ""]

X_train, X_test, y_train, y_test = train_test_split(X, y, random_state=0)
predicted = DGoWClassifier(random_state=0).fit(X_train, y_train).predict(X_test)
names = None
if options.tags:
    binarizer = MultiLabelBinarizer().fit(y)
    y_test, predicted = binarizer.transform(y_test), binarizer.transform(predicted)
    names = binarizer.classes_
print(classification_report(y_test, predicted, target_names=names, zero_division=0))

model = DGoWClassifier(random_state=0).fit(X, y)
for column, kind in getattr(model, "column_kinds_", {}).items():  # one column is just texts
    print(f"{column}: {kind}")
joblib.dump(model, options.model)
print(f"\nSaved {options.model}. Its reasons for one row:\n")
print(joblib.load(options.model).explain(X[:1]))

"""From a CSV file to a saved model, its report and an explanation. Needs pandas.

Usage: python examples/from_csv.py FILE.csv LABEL_COLUMN [MODEL.joblib]

Every other column is read as a text, a category, a number or a date, as its cells suggest.
"""

import sys

import joblib
import pandas as pd
from sklearn.metrics import classification_report
from sklearn.model_selection import train_test_split

from sk_textgraph import DGoWClassifier

if len(sys.argv) not in (3, 4):
    sys.exit(__doc__)
path, label, model_path = [*sys.argv[1:], "model.joblib"][:3]

# As strings, so that pandas does not turn a text that reads "NA" or "42" into something else.
frame = pd.read_csv(path, dtype=str, keep_default_na=False)
frame = frame[frame[label].str.strip() != ""]
X_train, X_test, y_train, y_test = train_test_split(
    frame.drop(columns=label), frame[label], random_state=0
)

model = DGoWClassifier(random_state=0).fit(X_train, y_train)
for column, kind in getattr(model, "column_kinds_", {}).items():  # one column is just texts
    print(f"{column}: {kind}")
print(classification_report(y_test, model.predict(X_test), zero_division=0))

joblib.dump(model, model_path)
print(f"Saved {model_path}. Its reasons for one row:\n")
print(joblib.load(model_path).explain(X_test[:1]))

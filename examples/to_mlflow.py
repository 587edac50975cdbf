"""Make an MLflow model of a saved classifier. It needs mlflow and skops.

Usage: python examples/to_mlflow.py model.joblib mlflow_model REQUIREMENT
REQUIREMENT is where pip finds this package: a wheel, or "sk-textgraph @ git+URL".
"""

import sys

import joblib
import mlflow.sklearn

if len(sys.argv) != 4:
    sys.exit(__doc__)
source, folder, requirement = sys.argv[1:]
model = joblib.load(source)
mlflow.sklearn.save_model(
    model,
    folder,
    serialization_format="skops",
    # The classifier's own class is the only type that skops has to trust.
    skops_trusted_types=[f"{type(model).__module__}.{type(model).__name__}"],
    # MLflow would infer the package's bare name, which PyPI does not have.
    pip_requirements=[requirement, "skops"],
)

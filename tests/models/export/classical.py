"""scikit-learn and LightGBM classifiers, fitted to seeded synthetic data.

Each is written twice: as the converter does by default, and without the final ZipMap, which
onnxruntime's Node binding cannot return.
"""

from pathlib import Path

import numpy as np
import onnx
import onnxmltools
import skl2onnx
from lightgbm import LGBMClassifier
from onnxmltools.convert.common.data_types import FloatTensorType as LightGbmInput
from skl2onnx.common.data_types import FloatTensorType
from sklearn.compose import ColumnTransformer
from sklearn.datasets import make_classification
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

FEATURES = 8
FILES = {"model.onnx": True, "without-zipmap.onnx": False}
ROWS, CLASSES = make_classification(600, FEATURES, n_informative=5, n_classes=3, random_state=0)


def pipeline(target: Path) -> None:
    """The last feature is a category, 0 to 3, and the labels are strings."""
    rows = ROWS.astype(np.float32)
    rows[:, -1] = np.arange(len(rows)) % 4
    numbers = make_pipeline(SimpleImputer(), StandardScaler())
    columns = ColumnTransformer(
        [
            ("numbers", numbers, list(range(FEATURES - 1))),
            ("category", OneHotEncoder(handle_unknown="ignore"), [FEATURES - 1]),
        ]
    )
    model = make_pipeline(columns, LogisticRegression()).fit(
        rows, np.array(["low", "middle", "high"])[CLASSES]
    )
    target.mkdir()
    for file, zipmap in FILES.items():
        inputs = [("features", FloatTensorType([None, FEATURES]))]
        onnx.save(
            skl2onnx.convert_sklearn(model, initial_types=inputs, options={"zipmap": zipmap}), target / file
        )


def forest(target: Path) -> None:
    model = LGBMClassifier(n_estimators=50, random_state=0, n_jobs=1, verbose=-1).fit(ROWS, CLASSES)
    target.mkdir()
    for file, zipmap in FILES.items():
        inputs = [("features", LightGbmInput([None, FEATURES]))]
        onnx.save(onnxmltools.convert_lightgbm(model, initial_types=inputs, zipmap=zipmap), target / file)

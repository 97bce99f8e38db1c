"""The loader module of the MLflow model, whose input column `image` holds image files as bytes."""

from dataclasses import dataclass

import pandas as pd
from mlflow.exceptions import MlflowException

from cnnlab.use.classifier import Classifier


@dataclass(frozen=True)
class ServedClassifier:
    classifier: Classifier

    def predict(self, model_input: pd.DataFrame, params: object = None) -> pd.DataFrame:
        # Converted to bytes, so that a request cannot make the server read a path.
        predictions = self.classifier.predict([bytes(image) for image in model_input["image"]])
        for index, problem in enumerate(predictions["problem"]):
            if problem:
                raise MlflowException.invalid_parameter_value(f"Image {index}: {problem}.")
        return predictions[["label", "confidence"]]


def _load_pyfunc(path: str) -> ServedClassifier:
    return ServedClassifier(Classifier.load(path))

"""Log a model in MLflow's pyfunc format, for `mlflow models serve` and the model registry."""

import platform
import warnings
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

from cnnlab import PACKAGE
from cnnlab.core.config import Train
from cnnlab.core.registry import CUSTOM_MODEL, CUSTOM_PREFIX
from cnnlab.core.versions import get_library_version

if TYPE_CHECKING:
    from mlflow import MlflowClient

# The distributions that a predictor and the architectures import.
SERVING_REQUIREMENTS = [
    *("huggingface-hub", "mlflow", "numpy", "opencv-python-headless", "pandas", "pillow"),
    *("pillow-heif", "pydantic", "ruamel.yaml", "safetensors", "timm", "torch", "torchvision"),
]


def log_model(mlflow: MlflowClient, run_id: str, model_file: Path, train_config: Train) -> None:
    """Log the weights and cnnlab's code, without a pickle, as `runs:/RUN_ID/model`.

    Nothing is logged for a task that has no predictor.
    """
    if (loader_module := train_config.task_spec.predictor) is None:
        return
    from mlflow import pyfunc
    from mlflow.models import ModelSignature
    from mlflow.types import ColSpec, Schema

    signature = ModelSignature(
        inputs=Schema([ColSpec("binary", "image")]),
        outputs=Schema([ColSpec("string", "label"), ColSpec("double", "confidence")]),
    )
    code_paths = [str(PACKAGE)]
    if train_config.model_spec is CUSTOM_MODEL:
        code_paths.append(CUSTOM_PREFIX.rstrip("/"))
    requirements = [f"{name}=={get_library_version(name)}" for name in SERVING_REQUIREMENTS]
    # With pip_requirements, MLflow would warn in every environment that has no pip, as uv's do.
    dependencies = [f"python={platform.python_version()}", "pip", {"pip": requirements}]
    environment = {"channels": ["conda-forge"], "dependencies": dependencies}
    # MLflow warns that input_example is missing, but would load the model to validate one.
    with TemporaryDirectory() as temporary_directory, warnings.catch_warnings(action="ignore"):
        model_directory = str(Path(temporary_directory, "model"))
        pyfunc.save_model(
            model_directory,
            loader_module=loader_module,
            data_path=str(model_file),
            code_paths=code_paths,
            signature=signature,
            conda_env=environment,
        )
        mlflow.log_artifacts(run_id, model_directory, "model")

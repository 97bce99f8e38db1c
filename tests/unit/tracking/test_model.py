import dataclasses
import sys
from importlib.metadata import files
from pathlib import Path
from unittest.mock import Mock

from cnnlab.core.config import Train
from cnnlab.core.registry import CUSTOM_MODEL, LOSSES, MODELS, TASKS, TIMM_MODEL
from cnnlab.tracking.model import SERVING_REQUIREMENTS, log_model
from support.imports import ROOT, find_transitive_imports


def list_serving_modules():
    """The predictors, and the modules of cnnlab.models that they import through a registry."""
    references = {
        value.partition(":")[0]
        for spec in [*MODELS.values(), TIMM_MODEL, CUSTOM_MODEL, *LOSSES.values()]
        for value in dataclasses.astuple(spec)
        if isinstance(value, str) and value.startswith("cnnlab.models.")
    }
    return references | {spec.predictor for spec in TASKS.values() if spec.predictor}


def test_serving_requirements_cover_the_predictors_imports():
    imported_packages = set()
    for module in list_serving_modules():
        path = ROOT.joinpath("src", *module.split(".")).with_suffix(".py")
        imported_packages |= find_transitive_imports(path)[1]
    provided_packages = {
        file.parts[0].removesuffix(".py") for name in SERVING_REQUIREMENTS for file in files(name)
    }
    assert {"torch", "timm"} < imported_packages
    assert imported_packages - sys.stdlib_module_names - provided_packages == set()


def test_task_without_predictor_logs_no_model():
    log_model(client := Mock(), "run", Path("model.safetensors"), Train(loss="triplet"))
    assert client.mock_calls == []

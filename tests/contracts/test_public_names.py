"""The names that users' code, projects and scripts depend on. Additions are allowed."""

import inspect
import os
import pkgutil
import re
import subprocess
import sys
import tomllib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from click.testing import CliRunner

from cnnlab import TEMPLATE
from cnnlab.augment.named_policies import resolve_policy
from cnnlab.augment.policy import Policy
from cnnlab.cli import main
from cnnlab.core.config import Train
from cnnlab.core.errors import UserError
from cnnlab.core.paths import get_state_directory
from cnnlab.pipeline.init import build_project_files
from cnnlab.preprocess.dataset import Inputs
from cnnlab.use.served import _load_pyfunc
from support.interfaces import SCHEMAS, describe_commands, describe_pipeline, describe_schema
from support.released import (
    ROOT,
    create_workspace,
    extract_archive,
    find_python_examples,
    read_fixture,
    run_example,
)

INTERFACES = read_fixture("interfaces.json")
EXPECTED = read_fixture("expected.json")
EXAMPLES = find_python_examples()
# The leading parameters of each callable. Any later one needs a default.
SIGNATURES = {
    "cnnlab:start_quickly": "",
    "cnnlab.use.classifier:Classifier.load": "model=None, ensemble=None",
    "cnnlab.use.classifier:Classifier.predict": "self, sources, threshold=0",
    "cnnlab.use.prepare:prepare": "content, inputs",
    "cnnlab.use.served:_load_pyfunc": "path",
    "cnnlab.gallery.gallery:Gallery": "*='gallery', model=None",
    "cnnlab.gallery.gallery:Gallery.add": "self, name, photos",
    "cnnlab.gallery.gallery:Gallery.add_folder": "self, *",
    "cnnlab.gallery.gallery:Gallery.calibrate": "self, *",
    "cnnlab.gallery.gallery:Gallery.identify": "self, photos, top=3, threshold=None",
    "cnnlab.gallery.gallery:Gallery.threshold": "self, false_accepts=0.01",
    "cnnlab.gallery.gallery:Gallery.remove": "self, names",
}
TELEMETRY_SWITCHES = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "NO_ALBUMENTATIONS_UPDATE": "1",
    "DVC_NO_ANALYTICS": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "RAY_USAGE_STATS_ENABLED": "0",
    "ORT_DISABLE_TELEMETRY": "1",
}


@pytest.fixture
def workspace(tmp_path, monkeypatch):
    monkeypatch.chdir(create_workspace(tmp_path))
    return tmp_path


def assert_contains(actual, expected):
    assert {key: actual.get(key, "MISSING") for key in expected} == expected


def invoke_command(*arguments, exit_code=0):
    result = CliRunner().invoke(main, arguments, catch_exceptions=False)
    assert result.exit_code == exit_code, result.output
    return result.stdout


@pytest.mark.parametrize("reference", SIGNATURES)
def test_signature(reference):
    """`*` stands for a path that the docs pass by position, so that its name may change."""
    expected = SIGNATURES[reference].split(", ") if SIGNATURES[reference] else []
    parameters = list(inspect.signature(pkgutil.resolve_name(reference)).parameters.values())
    actual = [
        ("*" if text.startswith("*") else parameter.name)
        + ("" if parameter.default is parameter.empty else f"={parameter.default!r}")
        for parameter, text in zip(parameters, expected, strict=False)
    ]
    assert actual == expected
    assert all(p.default is not p.empty for p in parameters[len(expected) :])


@pytest.mark.parametrize(
    ("reference", "prefix"),
    [
        ("cnnlab.core.config:Train", "params.train."),
        ("cnnlab.preprocess.dataset:Inputs", "inputs."),
    ],
)
def test_custom_model_argument_fields(reference, prefix):
    keys = [key for key in INTERFACES[prefix.partition(".")[0]] if key.startswith(prefix)]
    expected = {re.split(r"[.=]", key.removeprefix(prefix))[0] for key in keys}
    assert expected and expected <= pkgutil.resolve_name(reference).model_fields.keys()


def test_prepare_imports_no_torch_and_telemetry_is_disabled():
    script = (
        "import os, sys; from cnnlab.use.prepare import prepare; "
        "print('torch' in sys.modules, *(os.environ.get(name) for name in sys.argv[1:]))"
    )
    environment = {key: value for key, value in os.environ.items() if key not in TELEMETRY_SWITCHES}
    command = [sys.executable, "-c", script, *TELEMETRY_SWITCHES]
    output = subprocess.check_output(command, env=environment, text=True)
    assert output.split() == ["False", *TELEMETRY_SWITCHES.values()]


def test_mlflow_loader(workspace):
    expected = EXPECTED["classification"]["predictions"]["single"]
    images = pd.DataFrame({"image": [Path(path).read_bytes() for path in expected["path"]]})
    predictions = _load_pyfunc("artifacts/train/seed-0/model.safetensors").predict(images)
    assert list(predictions.columns) == ["label", "confidence"]
    assert predictions["label"].tolist() == expected["label"]


def test_entry_points():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    assert project["scripts"]["cnnlab"] == "cnnlab.cli:main"
    stages = {"code", "download", "preprocess", "augment", "train", "evaluate", "compare"}
    assert stages <= {path.stem for path in (TEMPLATE / "stages").glob("*.py")}
    benchmarks = {"__main__", "article", "calls", "digits", "gallery", "gpu", "photos", "pipeline"}
    assert benchmarks | {"tracking"} <= {path.stem for path in ROOT.glob("benchmarks/*.py")}
    targets = re.findall(r"^(\w+):", (ROOT / "Makefile").read_text(), re.M)
    assert {"repro", "test", "lint", "studies", "benchmark"} <= set(targets)


def test_commands_and_options():
    assert_contains(describe_commands(), INTERFACES["commands"])


def test_command_outputs_and_exit_codes(workspace):
    outputs = EXPECTED["outputs"]
    identifications = invoke_command("gallery", "identify", "visitor.jpg").splitlines()
    assert identifications[0].split(",") == list(EXPECTED["gallery"]["identifications"])
    assert invoke_command("gallery", "list").splitlines()[0] == outputs["gallery_list_header"]
    audit = invoke_command("audit", "data/colors", "--json")
    assert set(outputs["audit_keys"]) <= set(re.findall(r'^  "(.+?)":', audit, re.M))

    Path("corrupt.png").write_bytes(b"not an image")
    predictions = invoke_command("predict", "photo.jpg", "corrupt.png", exit_code=1).splitlines()
    assert predictions[0] == "path,label,confidence,problem"
    assert predictions[1].startswith("photo.jpg,red,")
    assert predictions[2].startswith("corrupt.png,,,")
    invoke_command("gallery", "remove", "nobody", exit_code=1)
    invoke_command("predict", "--no-such-option", exit_code=2)


@pytest.mark.parametrize("name", SCHEMAS)
def test_yaml_keys_values_and_defaults(name):
    assert_contains(describe_schema(name), INTERFACES[name])


@pytest.mark.parametrize("name", INTERFACES["policies"])
def test_policy_names(name):
    assert resolve_policy(name) == INTERFACES["policies"][name]


@pytest.mark.parametrize("name", ["Distort", "WithinMargins", "KerasAffine"])
def test_transform_names(name):
    arguments = np.zeros((1, 16, 16, 1), np.uint8), np.arange(1), 0, 1
    Policy([name])(*arguments)
    with pytest.raises(UserError):
        Policy([f"{name}Unknown"])(*arguments)


@pytest.mark.parametrize("path", ["dvc.yaml", "studies/dvc.yaml"])
def test_pipeline_paths(path, tmp_path):
    """Exact, since an upgrade cannot add a stage, an input or an output to an existing project."""
    (tmp_path / "new.yaml").write_bytes(build_project_files()[path])
    extract_archive("project.tar.xz", tmp_path)
    assert describe_pipeline(tmp_path / "new.yaml") == describe_pipeline(tmp_path / path)
    checkout = describe_pipeline(ROOT / path)
    for key, expected in INTERFACES[path].items():
        if key == "plots":  # compared by name above
            continue
        assert checkout[key] == expected or set(checkout[key]) == {*expected, "artifacts/links"}


@pytest.mark.parametrize("name", ["DEVICE", "CORES", "MIRROR", "RAY_ADDRESS", "TORCHRUN"])
def test_environment_variable_is_referenced(name):
    paths = [*ROOT.glob("src/cnnlab/**/*.py"), *ROOT.glob("stages/*.py")]
    assert any(f'"CNNLAB_{name}"' in path.read_text(encoding="utf-8") for path in paths)


def test_state_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert get_state_directory() == tmp_path.resolve() / ".cnnlab"


def test_docs_have_the_released_examples():
    for text in "Gallery(", "def build(", "Classifier.load(", "onnxruntime":
        assert any(text in source for source in EXAMPLES.values()), text


@pytest.mark.parametrize("name", EXAMPLES)
def test_docs_example_runs(name, workspace, capsys):
    variables = run_example(EXAMPLES[name])
    if "build" in variables:
        inputs = Inputs(classes=["a"], channels=1, size=8, resize="smooth", offset=[0], divisor=[1])
        features = variables["build"](inputs, Train(batchnorm=True))(torch.zeros(2, 1, 8, 8))
        assert features.ndim == 2 and len(features) == 2
    else:
        assert capsys.readouterr().out.strip(), "The example printed no result."

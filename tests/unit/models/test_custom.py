import shutil
from pathlib import Path

import numpy as np
import pytest
import torch

from cnnlab.core.config import Train
from cnnlab.core.errors import UserError
from cnnlab.evaluate.profiling import build_layer_table
from cnnlab.models.model import Model
from cnnlab.train.acceleration.convolutions import rewrite_convolutions
from support.imports import ROOT
from support.inputs import create_inputs

EXAMPLE_MODEL, TEST_MODEL = "models/example.py", "models/custom.py"
CPU = torch.device("cpu")

pytestmark = pytest.mark.usefixtures("working_directory")


def write_test_model(source):
    Path("models").mkdir()
    Path(TEST_MODEL).write_text(f"from torch import nn\n{source}")


def test_docs_contain_the_example_verbatim():
    code = (ROOT / EXAMPLE_MODEL).read_text().partition("\n\n")[2]
    assert code in (ROOT / "docs/models.md").read_text(encoding="utf-8")


def test_view_and_repeated_layers_are_supported():
    write_test_model(
        "class View(nn.Module):\n"
        "    def forward(self, x): return x.view(len(x), -1)\n"
        "def build(*_):\n"
        "    pool = nn.MaxPool2d(2)\n"
        "    return nn.Sequential(nn.Sequential(nn.Conv2d(3, 2, 1), pool, pool), View())"
    )
    model = Model.create(create_inputs(8, 3), Train(model=TEST_MODEL), CPU)
    images = np.ones((2, 8, 8, 3), np.uint8)
    rewritten_logits = model.compute_outputs(images, rewrite_convolutions(model.network))
    torch.testing.assert_close(rewritten_logits, model.compute_logits(images))
    assert build_layer_table(model, images[0])["layer"].tolist().count("MaxPool2d") == 2


def test_load_rejects_changed_code_but_ignores_line_endings():
    shutil.copytree(ROOT / "models", "models")
    model = Model.create(create_inputs(8), Train(model="models/example", activation="elu"), CPU)
    model.save(model_path := Path("model.safetensors"))
    images, source_path = np.ones((2, 8, 8, 1), np.uint8), Path(EXAMPLE_MODEL)
    source_path.write_text(source_path.read_text(), newline="\r\n")
    loaded = Model.load(model_path)
    torch.testing.assert_close(loaded.compute_logits(images), model.compute_logits(images))
    source_path.write_text(source_path.read_text().replace("MaxPool", "AvgPool"))
    with pytest.raises(UserError, match="has changed since"):
        Model.load(model_path)


@pytest.mark.parametrize(
    ("expression", "options", "message"),
    [
        (None, {}, "no such file"),
        ("nn.Flatten(", {}, "SyntaxError"),
        ("nn.Flaten()", {}, r"custom\.py, line 2: AttributeError"),
        ("None", {}, "returns an nn.Module"),
        ("nn.Conv2d(1, 2, 3)", {}, r"\[2, 6, 6\].*Flatten"),
        ("nn.Conv2d(3, 2, 3)", {}, "3 channels"),
        ("nn.Flatten()\nimport models.parts", {}, "Move the imported code into this file"),
        ("nn.Sequential(*[nn.Conv2d(1, 1, 1)] * 2, nn.Flatten())", {}, "two names"),
        ("nn.Flatten()", {"batchnorm": True}, "adds no batch norm"),
    ],
)
def test_invalid_custom_model_raises_user_error(expression, options, message):
    if expression:
        write_test_model(f"def build(*_): return {expression}")
    with pytest.raises(UserError, match=message):
        Model.create(create_inputs(8), Train(model=TEST_MODEL, **options), CPU)

from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest

from cnnlab.core.errors import UserError
from cnnlab.models.model import Model
from cnnlab.use import export
from cnnlab.use.export import list_data_files, write_onnx
from support.inference import save_untrained_model

pytestmark = pytest.mark.slow
IMAGES = np.random.default_rng(0).integers(0, 256, (4, 16, 16, 3), np.uint8)


@pytest.fixture
def models(tmp_path):
    files = [save_untrained_model(tmp_path / f"{seed}.safetensors", seed) for seed in range(2)]
    return [*map(Model.load, files)]


@pytest.fixture
def onnx_path(tmp_path):
    return tmp_path / "export [1]/model [1].onnx"


def assert_export_matches(onnx_path, model):
    [actual] = onnxruntime.InferenceSession(onnx_path).run(None, {"images": IMAGES})
    np.testing.assert_allclose(actual, model.compute_logits(IMAGES).softmax(1), atol=1e-5)


def test_only_a_large_model_has_external_data(models, onnx_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(export, "MAX_EMBEDDED_BYTES", 10**5)
        write_onnx(models[0], onnx_path, IMAGES)
    [data_file] = list_data_files(onnx_path)
    assert set(onnx_path.parent.iterdir()) == {onnx_path, data_file}
    assert onnx_path.stat().st_size < 10**5 < data_file.stat().st_size
    assert_export_matches(onnx_path, models[0])

    write_onnx(models[1], onnx_path, IMAGES)
    assert [*onnx_path.parent.iterdir()] == [onnx_path]
    assert_export_matches(onnx_path, models[1])
    assert {opset.domain: opset.version for opset in onnx.load(onnx_path).opset_import} == {"": 20}


def test_failed_export_keeps_the_previous_model(models, onnx_path, monkeypatch):
    monkeypatch.setattr(export, "MAX_EMBEDDED_BYTES", 10**5)
    write_onnx(models[0], onnx_path, IMAGES)
    expected_files = set(onnx_path.parent.iterdir())
    with monkeypatch.context() as patch, pytest.raises(UserError, match="was not written"):
        patch.setattr(export, "CONFIDENCE_TOLERANCE", -1)
        write_onnx(models[1], onnx_path, IMAGES)
    assert set(onnx_path.parent.iterdir()) == expected_files

    def interrupt_graph_rename(source, target, replace=Path.replace):
        if target == onnx_path:
            raise KeyboardInterrupt
        return replace(source, target)

    monkeypatch.setattr(Path, "replace", interrupt_graph_rename)
    with pytest.raises(KeyboardInterrupt):
        write_onnx(models[1], onnx_path, IMAGES)
    assert len(list_data_files(onnx_path)) == 2
    assert_export_matches(onnx_path, models[0])

"""Access to the files that version 1.0.0 wrote, and to the Python examples in the docs."""

import json
import re
import shutil
import tarfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
V1 = ROOT / "tests/fixtures/v1"


def read_fixture(name):
    return json.loads((V1 / name).read_text(encoding="utf-8"))


def extract_archive(name, output_directory):
    with tarfile.open(V1 / name) as archive:
        archive.extractall(output_directory)


def create_workspace(directory):
    """Assemble a version 1 project with trained models, a gallery and the docs' image files."""
    for name in "project.tar.xz", "images.tar.xz", "gallery.tar.xz":
        extract_archive(name, directory)
    for seed in "seed-0", "seed-1":
        shutil.copytree(V1 / "classification" / seed, directory / "artifacts/train" / seed)
    copies = {
        "model.onnx": V1 / "classification/model.onnx",
        "metrics/baseline.json": V1 / "classification/baseline.json",
        "metrics/runs/workbench.json": V1 / "classification/run.json",
        "metrics/arrivals/colors.json": V1 / "classification/arrivals.json",
        "metrics/claims.json": V1 / "claims.json",
        "photo.jpg": directory / "queries/red.png",
        "ann.jpg": directory / "visitors/v44.png",
        "visitor.jpg": directory / "visitors/v44.png",
    }
    for target, source in copies.items():
        (directory / target).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source, directory / target)
    write_params(directory, "classification")
    return directory


def write_params(directory, task):
    params = {"augment": {"policy": "none"}} | read_fixture("expected.json")[task]["params"]
    (directory / "params.yaml").write_text(json.dumps(params))


def find_python_examples():
    """Map `PAGE:NUMBER` to the source of each Python block in the README and the docs."""
    examples = {}
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]:
        blocks = re.findall(r"^```python\n(.*?)^```", page.read_text(encoding="utf-8"), re.M | re.S)
        examples |= {f"{page.name}:{index}": block for index, block in enumerate(blocks, 1)}
    return examples


def run_example(source):
    namespace = {}
    exec(source, namespace)
    return namespace

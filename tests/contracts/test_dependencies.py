"""The import order, and the code dependencies by which DVC decides what to rerun."""

import ast
import subprocess
import sys
import tomllib
from importlib.util import find_spec

import pytest

from cnnlab.core.schema import read_yaml
from cnnlab.core.versions import get_library_versions
from cnnlab.train.causes import TRAINING_PACKAGES
from support.imports import (
    PACKAGE,
    ROOT,
    find_required_packages,
    find_transitive_imports,
    list_direct_imports,
)

STAGES = ["download", "preprocess", "augment", "train", "evaluate", "compare"]
# A module imports only from its own package and from earlier ones.
IMPORT_ORDER = [
    *("core", "stats", "plots", "download", "preprocess", "models", "augment", "train"),
    *("results", "metrics", "evaluate", "compare", "report", "tracking", "use", "gallery"),
    *("tune", "pipeline", "verify", "cli"),
]
MAX_MODULES_PER_DIRECTORY = 20


def list_stage_roots(stage):
    """run.py, and the modules that it can load through a registry reference."""
    roots = {
        "train": ["train/**/*.py", "models/architectures/*.py", "augment/batch_transforms/*.py"],
        "evaluate": ["evaluate/**/*.py", "models/architectures/*.py"],
    }
    patterns = roots.get(stage, [f"{stage}/**/*.py"])
    return [path for pattern in patterns for path in PACKAGE.glob(pattern)]


def read_code_dependencies(stage):
    dependencies = read_yaml(ROOT / "dvc.yaml")["stages"][stage]["deps"]
    return {name for name in dependencies if name.startswith(("src/", "stages/"))}


@pytest.mark.parametrize("stage", STAGES[:-1])
def test_stage_depends_on_the_packages_that_it_imports(stage):
    packages = find_required_packages(*list_stage_roots(stage))
    expected = {f"src/cnnlab/{name}" for name in [*packages, "__init__.py"]}
    assert read_code_dependencies(stage) == expected | {f"stages/{stage}.py", "stages/__init__.py"}


def test_compare_depends_on_all_code():
    assert "src/cnnlab" in read_code_dependencies("compare")


def test_training_does_not_depend_on_presentation_code():
    packages = find_required_packages(*list_stage_roots("train"))
    assert packages == set(TRAINING_PACKAGES)
    assert not packages & {"plots", "metrics", "report", "tracking"}


@pytest.mark.parametrize("stage", STAGES)
def test_study_stage_depends_on_its_digest(stage):
    dependencies = read_yaml(ROOT / "studies/dvc.yaml")["stages"][stage]["do"]["deps"]
    assert f"artifacts/code/{stage}" in dependencies


def test_imports_follow_the_package_order():
    for path in PACKAGE.glob("**/[!_]*.py"):
        package = path.relative_to(PACKAGE).parts[0].removesuffix(".py")
        names = [name for name in list_direct_imports(path) if name.startswith("cnnlab.")]
        later_packages = IMPORT_ORDER[IMPORT_ORDER.index(package) + 1 :]
        assert not [name for name in names if name.split(".")[1] in later_packages], path


def test_package_has_no_loose_modules_and_no_oversized_directory():
    assert {path.name for path in PACKAGE.glob("*.py")} == {"__init__.py", "cli.py"}
    for path in PACKAGE.glob("**/__init__.py"):
        assert len(list(path.parent.glob("*.py"))) <= MAX_MODULES_PER_DIRECTORY, path.parent


def test_unit_tests_mirror_the_packages():
    directories = {path.parent.name for path in ROOT.glob("tests/unit/*/test_*.py")}
    assert directories <= set(IMPORT_ORDER)
    assert not list(ROOT.glob("tests/test_*.py"))


def test_subpackage_init_files_hold_only_a_docstring():
    for path in PACKAGE.glob("*/**/__init__.py"):
        module = ast.parse(path.read_text())
        assert ast.get_docstring(module) and len(module.body) == 1, path


def test_workbench_has_the_six_stages():
    assert list(read_yaml(ROOT / "dvc.yaml")["stages"]) == ["links", *STAGES]


@pytest.mark.parametrize(
    ("pattern", "forbidden"),
    [
        ("train/**/*.py", {"dvc", "mlflow", "click", "matplotlib"}),
        ("evaluate/**/*.py", {"dvc", "mlflow", "click"}),
        ("results/*.py", {"torch", "mlflow"}),
        ("metrics/*.py", {"torch", "mlflow"}),
        ("stats/*.py", {"torch", "pandas", "pydantic"}),
    ],
)
def test_package_avoids_library(pattern, forbidden):
    _, third_party = find_transitive_imports(*PACKAGE.glob(pattern))
    assert third_party and not third_party & forbidden


def test_pinned_numerics_versions_are_installed():
    pins = tomllib.loads((ROOT / "pyproject.toml").read_text())["dependency-groups"]["numerics"]
    assert get_library_versions() == dict(pin.split("==") for pin in pins)


def test_python_version_is_consistent():
    version = (ROOT / ".python-version").read_text().strip()
    pyproject = tomllib.loads((ROOT / "pyproject.toml").read_text())
    assert pyproject["project"]["requires-python"] == f"=={version}.*"
    assert pyproject["tool"]["mypy"]["python_version"] == version


def run_python(code):
    return subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)


def test_cli_import_loads_no_heavy_library():
    modules = run_python("import sys, cnnlab.cli; print(*sys.modules)").stdout.split()
    assert not {"numpy", "pydantic", "torch", "mlflow", "dvc"} & set(modules)


@pytest.mark.slow
def test_deterministic_mode_does_not_import_inductor():
    code = (
        "import sys, torch; from cnnlab.models.device import configure_process;"
        "configure_process(1);"
        "print(torch.get_deterministic_debug_mode(), 'torch._inductor' in sys.modules)"
    )
    assert run_python(code).stdout == "2 False\n"


def test_top_level_exports_resolve():
    import cnnlab

    assert [getattr(cnnlab, name).__name__ for name in cnnlab.__all__] == cnnlab.__all__
    assert set(cnnlab.__all__) <= set(dir(cnnlab))
    assert not hasattr(cnnlab, "missing")


@pytest.mark.slow
@pytest.mark.skipif(not find_spec("triton"), reason="needs Triton")
def test_exit_prints_python_errors_but_no_triton_leak_report():
    code = (
        "import atexit, sys; atexit.register(lambda: print('late error', file=sys.stderr));"
        "import cnnlab, triton; cnnlab.start_quickly()"
    )
    assert run_python(code).stderr == "late error\n"

"""Run a clone's pipeline with its Python version and its locked packages."""

import os
import platform
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

from cnnlab.core.errors import UserError

SCRIPTS_DIRECTORY_NAME = Path(sys.executable).parent.name
# These would point the stages to the user's project, code or tracking server.
EXCLUDED_VARIABLE_PREFIXES = (
    "DVC_ROOT",
    "DVC_EXP_",
    "MLFLOW_TRACKING_URI",
    "PYTHONPATH",
    "VIRTUAL_ENV",
)


def prepare_environment(
    clone: Path, python_version: str | None, log: Callable[[str], None]
) -> Path:
    """Return the running environment's prefix if it matches `clone`, or else a new one's."""
    running_environment, lock_file = Path(sys.prefix), clone / "uv.lock"
    if not lock_file.exists() or 'name = "cnnlab"' not in lock_file.read_text(encoding="utf-8"):
        log("That commit has no uv.lock for cnnlab, so the installed packages are used.")
        return running_environment

    python_version = python_version or read_python_version(clone)
    if python_version is None or is_running_python(python_version):
        # With --python, uv also checks the interpreter against requires-python.
        check = run_uv_sync(clone, running_environment, "--check", "--python", sys.executable)
        if not check.returncode:
            log("The running Python and the installed packages match that commit.")
            return running_environment

    interpreter = f" for Python {python_version}" if python_version else ""
    log(f"Installing the packages of that commit's uv.lock{interpreter} in a new environment.")
    options = ["--python", python_version] if python_version else []
    if (process := run_uv_sync(clone, clone / ".venv", *options)).returncode:
        raise UserError(
            f"uv could not create the environment{interpreter}:\n{process.stderr[-600:].strip()}"
        )
    return clone / ".venv"


def read_python_version(clone: Path) -> str | None:
    path = clone / ".python-version"
    lines = path.read_text(encoding="utf-8").splitlines() if path.exists() else []
    return next(filter(None, (line.partition("#")[0].strip() for line in lines)), None)


def is_running_python(version: str) -> bool:
    """3.14 matches any patch release."""
    return f"{platform.python_version()}.".startswith(f"{version}.")


def run_uv_sync(clone: Path, environment: Path, *options: str) -> subprocess.CompletedProcess[str]:
    command = ["uv", "sync", "--frozen", "--inexact", "--no-dev", "--no-install-project"]
    return subprocess.run(
        [sys.executable, "-m", *command, *options],
        cwd=clone,
        env=os.environ | {"UV_PROJECT_ENVIRONMENT": str(environment)},
        capture_output=True,
        text=True,
    )


def run_pipeline(clone: Path, environment: Path, target: str) -> bool:
    """Run every stage of `target` with no cache, and return whether all of them succeeded."""
    scripts_directory = environment / SCRIPTS_DIRECTORY_NAME
    variables = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith(EXCLUDED_VARIABLE_PREFIXES)
    }
    variables["PATH"] = os.pathsep.join([str(scripts_directory), os.environ["PATH"]])
    if (clone / "src/cnnlab").is_dir():  # takes precedence over an editable install
        variables["PYTHONPATH"] = str(clone / "src")
    if (mirror := variables.get("CNNLAB_MIRROR")) and Path(mirror).is_dir():
        variables["CNNLAB_MIRROR"] = str(Path(mirror).resolve())
    command = [str(scripts_directory / "dvc"), "repro", "--force", "--no-run-cache", target]
    return subprocess.call(command, cwd=clone, env=variables, stdout=sys.stderr) == 0

"""The six stages. Each takes no argument in the workbench, and its DVC key in a study."""

import sys
from importlib.util import find_spec
from pathlib import Path

# A queued experiment or `cnnlab verify` must import its copy of the code, not an editable install.
sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "src"))

if find_spec("dvc") is None:
    sys.exit(f"Error: {sys.executable} lacks cnnlab's packages. Run `source .venv/bin/activate`.")

from cnnlab import TEMPLATE, start_quickly

__path__.append(str(TEMPLATE / "stages"))  # a project from `cnnlab init` has only this file
start_quickly()

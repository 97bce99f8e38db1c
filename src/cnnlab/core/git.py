"""Run git."""

import subprocess
from pathlib import Path

from cnnlab.core.errors import UserError


def run_git(directory: Path, *arguments: str | Path) -> str:
    process = subprocess.run(
        ["git", *arguments], cwd=directory, capture_output=True, encoding="utf-8"
    )
    if process.returncode:
        raise UserError(f"git failed in {directory}: {process.stderr.strip()}")
    return process.stdout.strip()

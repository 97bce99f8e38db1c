"""Select the commit and the Python version that recompute a result."""

from dataclasses import dataclass
from pathlib import Path

from cnnlab.core.errors import UserError
from cnnlab.core.git import run_git
from cnnlab.results.provenance import Provenance
from cnnlab.verify.checkout import find_commit, resolve_revision


@dataclass(frozen=True)
class CodeVersion:
    commit: str
    python_version: str | None  # None if the commit's .python-version or requires-python applies
    reason: str


def select_code_version(
    results_commit: str, provenance: Provenance | None, code_revision: str | None
) -> CodeVersion:
    """In order of precedence: `code_revision`, the recorded commit and `results_commit`."""
    if code_revision:
        commit, reason = resolve_revision(code_revision), f"selected by --code {code_revision}"
    elif provenance and provenance.commit:
        check_commit_exists(provenance.commit)
        commit, reason = provenance.commit, "which produced the results"
    else:
        commit, reason = results_commit, "since the results record no commit"
    python_version = provenance.python if provenance and provenance.commit == commit else None
    return CodeVersion(commit, python_version, reason)


def check_commit_exists(commit: str) -> None:
    if find_commit(commit):
        return
    is_shallow = run_git(Path(), "rev-parse", "--is-shallow-repository") == "true"
    remedy = "Run `git fetch --unshallow`" if is_shallow else "Fetch a branch that contains it"
    raise UserError(
        f"The results were produced by commit {commit[:10]}, which is not in this repository. "
        f"{remedy}, or select other code with --code REV."
    )

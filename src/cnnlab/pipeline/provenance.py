"""Record the commit whose code produced a study's results."""

import os
import sys
from pathlib import Path

from cnnlab import PACKAGE
from cnnlab.compare.verdicts import CLAIMS_FILE
from cnnlab.core.code_digest import list_source_files
from cnnlab.core.errors import UserError
from cnnlab.core.files import compute_digest, read_json
from cnnlab.core.git import run_git
from cnnlab.core.paths import METRICS_DIRECTORY, STUDIES_PIPELINE
from cnnlab.metrics.registry import METRICS
from cnnlab.pipeline.stage_digests import PACKAGE_DEPENDENCY, has_current_stage_digests
from cnnlab.results.provenance import Provenance, read_provenance, write_provenance

SOURCE_DIRECTORIES = [Path(PACKAGE_DEPENDENCY), Path("stages")]
# With the source, these are what `cnnlab verify` takes from the recorded commit.
BUILD_FILES = ["dvc.yaml", str(STUDIES_PIPELINE), "pyproject.toml", "uv.lock", ".python-version"]


def record_provenance(study_name: str) -> None:
    """Call it once the study's metrics, outcomes and claims are written.

    Unchanged results keep their commit, so that reproducing them changes nothing in git.
    """
    results_digest = compute_results_digest(study_name)
    recorded = read_provenance(study_name)
    if recorded and recorded.commit and recorded.results_digest == results_digest:
        return
    provenance = Provenance(
        commit=find_code_commit(),
        python=f"{sys.version_info.major}.{sys.version_info.minor}",
        results_digest=results_digest,
    )
    write_provenance(study_name, provenance)


def compute_results_digest(study_name: str) -> str:
    """Of the study's values in metrics/, except timings, which differ in every run."""
    files = {
        path.as_posix(): read_json(path)
        for directory in ("studies", "outcomes")
        for path in (METRICS_DIRECTORY / directory / study_name).glob("[!.]*.json")
    }
    claims = read_json(CLAIMS_FILE) if CLAIMS_FILE.exists() else {}
    checks = {
        key: [
            check
            for check in [*claim["checks"], *claim["beside"]]
            if not METRICS[check["measure"]].is_timing
        ]
        for key, claim in claims.items()
        if key.partition(".")[0] == study_name
    }
    return compute_digest(files, checks)


def find_code_commit() -> str | None:
    """The commit that contains exactly the code that the stages ran, or None."""
    if PACKAGE.resolve() != Path(PACKAGE_DEPENDENCY).absolute() or not has_current_stage_digests():
        return None
    # In `dvc exp run`, HEAD can be an experiment's commit, which no branch contains.
    revision = os.environ.get("DVC_EXP_BASELINE_REV", "HEAD")
    try:
        commit = run_git(Path(), "rev-parse", "--verify", f"{revision}^{{commit}}")
        return commit if matches_working_tree(commit) else None
    except UserError, FileNotFoundError:  # no repository, no commit or no git executable
        return None


def matches_working_tree(commit: str) -> bool:
    if run_git(Path(), "diff", "--name-only", commit, "--", *SOURCE_DIRECTORIES, *BUILD_FILES):
        return False
    # `git diff` omits untracked and ignored files.
    listing = run_git(Path(), "ls-tree", "-r", "-z", "--name-only", commit, *SOURCE_DIRECTORIES)
    committed_files = set(map(Path, listing.split("\0")))
    return all(
        committed_files.issuperset(list_source_files(directory)) for directory in SOURCE_DIRECTORIES
    )

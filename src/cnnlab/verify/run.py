"""`cnnlab verify`."""

from collections import Counter
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

from cnnlab.core.errors import UserError
from cnnlab.core.git import run_git
from cnnlab.core.paths import METRICS_DIRECTORY, STUDIES_PIPELINE
from cnnlab.core.schema import format_suggestion
from cnnlab.report.terminal import format_aligned_lines
from cnnlab.results.provenance import read_provenance
from cnnlab.verify.checkout import check_out_code, extract_results, resolve_revision
from cnnlab.verify.code_version import select_code_version
from cnnlab.verify.comparison import ReportRow, compare_projects
from cnnlab.verify.environment import prepare_environment, run_pipeline
from cnnlab.verify.results import ProjectResults, list_machine_changes

OTHER_STAGES_SECONDS = 20  # per experiment, mostly process startup


def verify_revision(
    revision: str,
    study_name: str | None = None,
    code_revision: str | None = None,
    log: Callable[[str], None] = print,
) -> bool:
    """Return whether every result of `revision` is reproduced within its tolerance."""
    commit = resolve_revision(revision)
    with TemporaryDirectory(prefix="cnnlab-verify-") as temporary_directory:
        extracted, clone = (Path(temporary_directory, name) for name in ("committed", "clone"))
        extract_results(commit, clone, extracted)
        committed = ProjectResults(extracted, study_name)
        check_has_results(committed, revision)
        provenance = read_provenance(study_name, extracted) if study_name else None
        code = select_code_version(commit, provenance, code_revision)

        subject = study_name or "the workbench"
        log(f"Verifying {subject} at {commit[:10]}. {format_expected_duration(committed)}")
        log(f"Running the code of commit {code.commit[:10]}, {code.reason}.")
        if "HEAD" in (revision, code_revision) and has_uncommitted_changes():
            log("Uncommitted changes are not included.")

        check_out_code(code.commit, study_name, clone, extracted)
        environment = prepare_environment(clone, code.python_version, log)
        target = f"{STUDIES_PIPELINE.as_posix()}:compare@{study_name}" if study_name else "dvc.yaml"
        if not run_pipeline(clone, environment, target):
            remedy = f" If the inputs need other code, try --code {revision}."
            raise UserError(
                f"The pipeline of commit {code.commit[:10]} failed, as shown above, so nothing is "
                f"verified.{remedy if code.commit != commit else ''}"
            )
        recomputed = ProjectResults(clone, study_name)
        rows = compare_projects(committed, recomputed)
        log(format_report(rows, list_machine_changes(committed, recomputed)))
    return is_verified(rows)


def check_has_results(committed: ProjectResults, revision: str) -> None:
    if committed.outcomes:
        return
    outcomes_directory = committed.directory / METRICS_DIRECTORY / "outcomes"
    study_names = sorted(path.name for path in outcomes_directory.glob("*"))
    remedy = "Run it, and commit metrics/."
    if committed.study_name and study_names:
        remedy = format_suggestion(committed.study_name, study_names)
    subject = committed.study_name or "the workbench"
    raise UserError(f"{revision} contains no result of {subject}. {remedy}")


def has_uncommitted_changes() -> bool:
    return bool(run_git(Path(), "status", "--porcelain", "--untracked-files=no"))


def is_verified(rows: list[ReportRow]) -> bool:
    return all(row.status != "different" for row in rows)


def format_expected_duration(committed: ProjectResults) -> str:
    runs = list(committed.run_metadata.values())
    if any(run.stage_seconds is None for run in runs):
        warning = "; a study can take hours" if committed.study_name else ""
        return f"Its duration was not recorded{warning}."
    seconds = sum(OTHER_STAGES_SECONDS + (run.stage_seconds or 0) for run in runs)
    minutes = max(1, round(seconds / 60))
    return f"That should take about {minutes} min on {runs[0].machine_description}."


def format_report(rows: list[ReportRow], machine_changes: list[str]) -> str:
    table = [(row.name, f"{row.status:<16}  {row.detail}".rstrip()) for row in rows]
    machine_summary = "The machine is the same."
    if machine_changes:
        machine_summary = "\n  ".join(["Rounding may differ, since:", *machine_changes])
    counts = Counter(row.status for row in rows)
    totals = ", ".join(f"{count} {status}" for status, count in counts.items())
    conclusion = "Verified" if is_verified(rows) else "Not verified"
    return "\n".join([format_aligned_lines(table), machine_summary, f"{conclusion}: {totals}."])

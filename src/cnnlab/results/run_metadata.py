"""The committed record of a training run: its machine, its duration and its mean curves."""

from pathlib import Path
from typing import Literal

from cnnlab.core.experiment import Experiment
from cnnlab.core.files import read_json, write_json
from cnnlab.core.schema import Schema, parse_schema
from cnnlab.results.experiment_result import ExperimentResult
from cnnlab.train.record import average_histories


class RunMetadata(Schema):
    version: Literal[1] = 1
    result: str  # the result id
    machine: dict[str, str] = {}  # empty for a result that was pulled, or trained on a cluster
    stage_seconds: float | None = None
    curves: dict[str, list[float]] = {}

    @property
    def machine_description(self) -> str:
        if not self.machine:
            return "a machine that is not on record"
        device = self.machine["device"]
        accelerator = "" if device == "cpu" else f" with {device}"
        return f"{self.machine['cores']} cores of {self.machine['processor']}{accelerator}"


def read_run_metadata_file(path: Path) -> RunMetadata:
    if not path.exists():
        return RunMetadata(result="")
    return parse_schema(RunMetadata, read_json(path), path)


def read_run_metadata(experiment: Experiment, result_id: str) -> RunMetadata:
    """Return empty metadata if the stored metadata belongs to another result."""
    metadata = read_run_metadata_file(experiment.run_metadata_file)
    return metadata if metadata.result == result_id else RunMetadata(result=result_id)


def write_run_metadata(result: ExperimentResult) -> None:
    """Keep existing metadata, so that reproducing a committed result changes nothing in git."""
    result_id, timings = result.outcome.result, result.timings
    if read_run_metadata(result.experiment, result_id).machine:
        return
    history = average_histories(list(result.records.values()))
    curve_names = [name for name in history[0] if name != "epoch"]
    metadata = RunMetadata(
        result=result_id,
        machine=timings.get("machine", {}),
        stage_seconds=round(timings["stage_seconds"], 1) if "stage_seconds" in timings else None,
        curves={name: [round(metrics[name], 6) for metrics in history] for name in curve_names},
    )
    write_json(result.experiment.run_metadata_file, metadata.model_dump())

"""An experiment's configuration and paths, in the workbench or in a study."""

from dataclasses import dataclass
from pathlib import Path

from cnnlab.core.config import Config
from cnnlab.core.paths import ARTIFACTS_DIRECTORY, METRICS_DIRECTORY, STUDIES_PIPELINE


@dataclass(frozen=True)
class Experiment:
    config: Config
    name: str = ""  # STUDY/EXPERIMENT; empty for the workbench
    input: str = ""  # STUDY/INPUT: the preprocessed dataset, which experiments can share
    against: str = ""  # STUDY/EXPERIMENT: its baseline in the report
    forest: str = ""  # the heading of that comparison in the forest plot
    scaled_down: bool = False
    artifacts_directory: Path = ARTIFACTS_DIRECTORY

    @property
    def study(self) -> str:
        return self.name.partition("/")[0]

    def get_output_directory(self, stage: str) -> Path:
        if not self.name:
            return self.artifacts_directory / stage
        return self.artifacts_directory / "studies" / stage / self.get_stage_key(stage)

    def get_figure_path(self, stage: str) -> Path:
        """Outside the output directory, so that a changed plot reruns no downstream stage."""
        return self.get_output_directory(stage).with_suffix(".png")

    @property
    def metrics_file(self) -> Path:
        return METRICS_DIRECTORY / (f"studies/{self.name}.json" if self.name else "evaluate.json")

    @property
    def outcome_file(self) -> Path:
        return self.get_output_directory("evaluate") / "outcome.json"

    @property
    def committed_outcome_file(self) -> Path:
        """Copied by compare, since DVC cannot restore a stage that has an uncached output."""
        return METRICS_DIRECTORY / (f"outcomes/{self.name}.json" if self.name else "outcome.json")

    @property
    def run_metadata_file(self) -> Path:
        return METRICS_DIRECTORY / "runs" / f"{self.name or 'workbench'}.json"

    def format_command(self, stage: str) -> str:
        if not self.name:
            return f"dvc repro {stage}"
        return f"dvc repro {STUDIES_PIPELINE.as_posix()}:{stage}@{self.get_stage_key(stage)}"

    def get_stage_key(self, stage: str) -> str:
        """The KEY of the DVC stage `stage@KEY` that this experiment of a study uses."""
        return {
            "download": self.study,
            "preprocess": self.input,
            "audit": self.input,
            "augment": self.name,
            "train": self.name,
            "evaluate": self.name,
            "compare": self.study,
        }[stage]

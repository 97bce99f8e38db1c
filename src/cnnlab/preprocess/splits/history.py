"""The split history of a user's dataset: every image seen, and every sampling decision made.

No function of the current files alone can both stratify the splits and keep them stable. The
history only grows, one JSON line per run that saw something new. Its lines are read from the
working tree, from a machine-local copy and from git's history, so no checkout can revert it.
"""

import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Literal, NamedTuple

from filelock import FileLock

from cnnlab.core.errors import UserError
from cnnlab.core.files import write_text
from cnnlab.core.git import run_git
from cnnlab.core.paths import METRICS_DIRECTORY, get_state_directory
from cnnlab.core.schema import Schema
from cnnlab.download.source import is_built_in

SPLITS_DIRECTORY = METRICS_DIRECTORY / "splits"

type Decisions = dict[str, dict[str, bool]]  # by draw, and by image id: whether it was selected


class ImageRecord(NamedTuple):
    """One version of an image. Each edit of the image adds a record with the same id."""

    id: str
    arrival: int  # the index of the batch of images in which the id first appeared
    hash: str  # of the first file that had these pixels
    pixel_key: str
    path_key: str
    fingerprint: str


class HistoryLine(Schema):
    version: Literal[1] = 1
    index: int
    images: list[ImageRecord]
    draws: dict[str, tuple[str, str]]  # the space-separated selected ids, and the other ids


@dataclass
class SplitHistory:
    records: list[ImageRecord] = field(default_factory=list)  # oldest first
    decisions: Decisions = field(default_factory=dict)


@dataclass(frozen=True)
class HistoryStore:
    dataset_name: str

    @property
    def project_root(self) -> Path:
        """The original project, also for a queued experiment that runs in a copy."""
        return get_state_directory().parent

    @property
    def path(self) -> Path:
        return self.project_root / SPLITS_DIRECTORY / f"{self.dataset_name}.jsonl"

    @property
    def local_path(self) -> Path:
        return get_state_directory() / "splits" / self.path.name

    def read_history(self) -> SplitHistory:
        return merge_lines(self._read_lines(self._read_git_lines()))

    @contextmanager
    def update_history(self) -> Iterator[SplitHistory]:
        """Store what the block appends to the history, unless it raises an exception."""
        self.local_path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(self.local_path.with_suffix(".lock")):
            lines = self._read_lines(git_lines := self._read_git_lines())
            history = merge_lines(lines)
            record_count = len(history.records)
            decision_counts = {name: len(draw) for name, draw in history.decisions.items()}
            yield history
            draws = {
                name: encode_draw(dict(islice(draw.items(), stored_count, None)))
                for name, draw in history.decisions.items()
                if (stored_count := decision_counts.get(name, 0)) < len(draw)
            }
            if (records := history.records[record_count:]) or draws:
                index = max((line.index + 1 for line in lines.values()), default=0)
                line = HistoryLine(index=index, images=records, draws=draws)
                lines[line.model_dump_json()] = line
            text = "".join(f"{line}\n" for line in lines)
            write_text(self.local_path, text)
            # A checkout of an earlier commit stays clean, if git already has the later lines.
            if lines.keys() - git_lines.keys() or self._query_git("status", "--porcelain"):
                write_text(self.path, text)

    def restore_file(self) -> None:
        """Add the lines that `dvc exp apply` or a checkout removed from the working tree."""
        with self.update_history():
            pass

    def _read_lines(self, git_lines: dict[str, HistoryLine]) -> dict[str, HistoryLine]:
        """By their text, in an order on which all clones agree."""
        lines = dict(git_lines)
        for path in filter(Path.exists, [self.path, self.local_path]):
            for text in path.read_text(encoding="utf-8", errors="replace").split("\n"):
                if text.startswith("{") and text not in lines:  # not a merge conflict marker
                    lines[text] = parse_line(text, path)
        return dict(sorted(lines.items(), key=lambda item: (item[1].index, item[0])))

    def _read_git_lines(self) -> dict[str, HistoryLine]:
        revisions = ["HEAD", "--branches", "--tags", "--remotes", "--full-history"]
        options = ["--format=", "-U0", "--text", "--no-color", "--no-ext-diff", "--no-textconv"]
        lines = {}
        for text in self._query_git("log", *revisions, *options).split("\n"):
            if text.startswith("+{"):
                with suppress(UserError):  # a corrupt commit cannot be repaired
                    lines[text[1:]] = parse_line(text[1:], self.path)
        return lines

    def _query_git(self, *arguments: str) -> str:
        try:
            return run_git(self.project_root, "--literal-pathspecs", *arguments, "--", self.path)
        except UserError:  # no repository, or no commit
            return ""


def find_history_store(dataset_name: str) -> HistoryStore | None:
    """None for a built-in dataset, whose files are pinned."""
    return None if is_built_in(Path("data", dataset_name)) else HistoryStore(dataset_name)


def parse_line(text: str, path: Path) -> HistoryLine:
    try:
        return HistoryLine.model_validate(json.loads(text), strict=False)
    except ValueError:
        raise UserError(
            f"{path} has a line that is corrupt, or from a later version of cnnlab. "
            "Restore the file from git, delete that line, or upgrade cnnlab."
        ) from None


def merge_lines(lines: dict[str, HistoryLine]) -> SplitHistory:
    """If two clones decided on the same image, the first line wins."""
    history = SplitHistory()
    for line in lines.values():
        history.records += line.images
        for name, (selected_ids, other_ids) in line.draws.items():
            draw = history.decisions.setdefault(name, {})
            for ids, is_selected in (selected_ids, True), (other_ids, False):
                for image_id in ids.split():
                    draw.setdefault(image_id, is_selected)
    return history


def encode_draw(draw: dict[str, bool]) -> tuple[str, str]:
    selected_ids = {image_id for image_id, is_selected in draw.items() if is_selected}
    return " ".join(sorted(selected_ids)), " ".join(sorted(draw.keys() - selected_ids))

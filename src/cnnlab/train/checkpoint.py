"""The training state of a model after its last completed epoch."""

import io
import warnings
import zipfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch import nn
from torch.optim import Optimizer
from torch.optim.lr_scheduler import LRScheduler

from cnnlab.core.files import atomic_write
from cnnlab.train.record import EpochMetrics


@dataclass(frozen=True)
class Checkpoint:
    path: Path
    components: Sequence[nn.Module | Optimizer | LRScheduler]

    def save(self, history: list[EpochMetrics], seconds: float) -> None:
        content = io.BytesIO()  # torch.save to a file would hide the OSError of a full disk
        states = [component.state_dict() for component in self.components]
        torch.save((states, history, seconds), content)
        with atomic_write(self.path) as temporary_path:
            temporary_path.write_bytes(content.getbuffer())

    def read(self) -> Any:
        """None if the file is missing or corrupt."""
        if not self.path.exists():
            return None
        if not self._has_valid_checksums():
            warnings.warn(
                f"{self.path} is corrupt, so its seed restarts from epoch 1.", stacklevel=1
            )
            return None
        return torch.load(self.path, "cpu", weights_only=True)

    def restore(self, payload: Any) -> tuple[list[EpochMetrics], float]:
        """Load the result of `read`. Returns the history and the elapsed training seconds."""
        if payload is None:
            return [], 0.0
        states, history, seconds = payload
        for component, state in zip(self.components, states, strict=True):
            component.load_state_dict(state)
        return history, seconds

    def _has_valid_checksums(self) -> bool:
        """PyTorch writes a ZIP archive with checksums, but does not verify them on load."""
        try:
            with zipfile.ZipFile(self.path) as archive:
                return archive.testzip() is None
        except zipfile.BadZipFile:
            return False

"""Training progress on the terminal."""

import sys

from tqdm import tqdm

from cnnlab.core.config import Train
from cnnlab.train.record import EpochMetrics


class Progress:
    """A progress bar on a terminal, and one line per epoch otherwise."""

    def __init__(self, train_config: Train) -> None:
        self.epoch_count = train_config.epochs
        total = len(train_config.seeds) * train_config.epochs
        self.bar = tqdm(total=total, unit="epoch", miniters=1, smoothing=0.1, disable=None)

    def show_epoch(self, seed: int, metrics: EpochMetrics) -> None:
        accuracies = ", ".join(
            f"{key.removesuffix('_accuracy')} {value:.1%}"
            for key, value in metrics.items()
            if key.endswith("_accuracy")
        )
        line = f"seed {seed}, epoch {metrics['epoch']}/{self.epoch_count}: {accuracies}"
        self.bar.set_postfix_str(line, refresh=False)
        self.bar.update()
        if self.bar.disable or metrics["epoch"] == self.epoch_count:
            tqdm.write(line, sys.stderr)

    def close(self) -> None:
        self.bar.close()

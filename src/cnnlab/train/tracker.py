"""The interface through which training reports to an experiment tracker."""

from cnnlab.train.record import EpochMetrics


class Tracker:
    """This base class discards everything."""

    def connect(self) -> None:
        """Called while the workers start, which hides its latency."""

    def log_epoch(self, seed: int, metrics: EpochMetrics) -> None: ...

    def finish_run(self, result_id: str) -> None: ...

"""Simulate Ctrl-C during training."""

import pytest

from cnnlab.train.loop import train_model


def fit_two_epochs(job, directory, mode=None):
    """Train seed 0, and raise KeyboardInterrupt after the checkpoint of epoch 2."""

    def interrupt_training(metrics):
        if metrics["epoch"] == 2:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        train_model(job, 0, directory, interrupt_training, mode=mode)

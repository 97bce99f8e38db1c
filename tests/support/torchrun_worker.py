"""A torchrun entry point that trains each pickled job, with an output directory per rank."""

import pickle
import sys
from dataclasses import replace
from pathlib import Path

import torch

from cnnlab.train.executors.distributed import join_process_group
from cnnlab.train.loop import iterate_epochs, train_model

directory = Path(sys.argv[1])
with join_process_group(torch.device("cpu")) as ranks:
    for name, job in pickle.loads((directory / "jobs").read_bytes()).items():
        distributed_job = replace(job, ranks=ranks)
        output_directory = directory / f"rank{ranks.rank}" / name
        # Stop after one epoch, so that the second resumes from a broadcast checkpoint.
        next(iterate_epochs(distributed_job, 0, output_directory))
        train_model(distributed_job, 0, output_directory)

"""Select how a job runs. A choice changes rounding, so none depends on a clock or the seeds."""

from dataclasses import dataclass
from typing import Literal

from cnnlab.core.registry import SCHEDULES
from cnnlab.models.device import count_cores
from cnnlab.train.job import Job
from cnnlab.train.objectives.base import resolve_objective

ExecutionMode = Literal["eager", "compiled", "rewritten_convolutions", "cuda_graph", "distributed"]

# Per step. LeNet-5 takes 2.7e7 for a batch of 64 digits.
MAX_COMPILED_MACS = 1.5e8  # below this, most of an eager step is overhead
MIN_MULTITHREADED_MACS = 2e9
# Per run. A shorter run would not recover the compilation time.
MIN_COMPILED_SAMPLES = 200_000
MIN_REWRITTEN_MACS = 2e11
MODELS_PER_GPU = 4  # each process uses about 0.5 GB of GPU memory


@dataclass(frozen=True)
class ExecutionPlan:
    mode: ExecutionMode
    thread_count: int = 1
    shares_device: bool = True  # one model cannot saturate the device, so several train at once


def select_execution_plan(job: Job) -> ExecutionPlan:
    is_exclusive = job.train_config.all_cores or job.ranks.world_size > 1
    shares_device = job.macs_per_step < MIN_MULTITHREADED_MACS and not is_exclusive
    thread_count = 1 if shares_device or job.device.type != "cpu" else count_cores()
    return ExecutionPlan(select_execution_mode(job), thread_count, shares_device)


def select_execution_mode(job: Job) -> ExecutionMode:
    train_config, objective = job.train_config, resolve_objective(job.train_config)
    if job.ranks.world_size > 1:
        return "distributed"
    if not train_config.fast_path:
        return "eager"
    # A captured step has its momentum and its tensor shapes built in.
    is_capturable = (
        objective.is_capturable
        and not SCHEDULES[train_config.schedule].changes_momentum
        and not train_config.model_spec.has_backbone
    )
    if job.device.type == "cuda":
        is_small = job.macs_per_step < MIN_MULTITHREADED_MACS
        return "cuda_graph" if is_capturable and is_small else "eager"
    if job.device.type != "cpu" or train_config.precision == "bfloat16":
        return "eager"
    sample_count = train_config.epochs * objective.estimate_samples_per_epoch(job)
    if (
        is_capturable
        and sample_count >= MIN_COMPILED_SAMPLES
        and job.macs_per_step < MAX_COMPILED_MACS
    ):
        return "compiled"
    total_macs = sample_count / train_config.batch_size * job.macs_per_step
    return "rewritten_convolutions" if total_macs >= MIN_REWRITTEN_MACS else "eager"

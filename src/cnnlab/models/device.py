"""Device selection and process settings. They depend on the machine, so no stage lists them."""

import ctypes
import os
import platform
import subprocess

import numpy as np
import torch
from torch import Tensor

from cnnlab.core.errors import UserError
from cnnlab.core.files import compute_digest
from cnnlab.core.parallel import get_core_limit
from cnnlab.core.versions import get_library_versions
from cnnlab.models.deterministic_kernels import register_cuda_kernels

M_TRIM_THRESHOLD, M_MMAP_MAX = -1, -4  # the mallopt parameters in glibc's malloc.h


def select_device() -> torch.device:
    availability = {"cuda": torch.cuda.is_available(), "mps": torch.mps.is_available(), "cpu": True}
    available = [name for name, is_available in availability.items() if is_available]
    name = os.environ.get("CNNLAB_DEVICE") or available[0]
    if name not in available:
        raise UserError(
            f"CNNLAB_DEVICE is {name!r}, which is not available on this machine. "
            f"Set it to one of: {', '.join(available)}."
        )
    return torch.device(name)


def copy_to_device(values: np.ndarray | Tensor, device: torch.device) -> Tensor:
    """An array is copied to CUDA asynchronously, from pinned memory."""
    if isinstance(values, Tensor):
        return values.to(device)
    tensor, is_cuda = torch.from_numpy(np.array(values)), device.type == "cuda"
    return (tensor.pin_memory() if is_cuda else tensor).to(device, non_blocking=is_cuda)


def count_cores() -> int:
    return get_core_limit() or torch.get_num_threads()


def describe_machine(device: torch.device) -> dict[str, str]:
    """Everything that affects rounding. Equal descriptions imply bitwise identical results."""
    capabilities = dict(torch.cpu.get_capabilities())
    capabilities_digest = compute_digest(capabilities, torch.backends.cpu.get_cpu_capability())
    compiler_version = subprocess.getoutput(f"{os.environ.get('CXX', 'g++')} --version")
    return {
        "processor": capabilities.get("cpu_name") or platform.machine(),
        "processor's features": capabilities_digest[:8],
        "cores": str(count_cores()),
        "device": torch.cuda.get_device_name(device) if device.type == "cuda" else device.type,
        "system": " ".join([platform.system(), *platform.libc_ver()]).strip(),
        "compiler": compiler_version.partition("\n")[0],
        **get_library_versions(),
        "torch": str(torch.__version__),
    }


def configure_process(thread_count: int) -> None:
    """Changes global state, so call it only in a process that cnnlab started."""
    torch.set_num_threads(thread_count)
    make_deterministic()
    # By default glibc returns large buffers to the kernel, which causes page faults in every step.
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(M_TRIM_THRESHOLD, 2**31 - 1)
        libc.mallopt(M_MMAP_MAX, 0)


def configure_training_process(thread_count: int) -> None:
    configure_process(thread_count)
    torch.set_flush_denormal(True)  # Adam's moments decay into denormals, which are slow


def make_deterministic() -> None:
    """Make results bitwise reproducible, given the same machine and library versions."""
    os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
    # The public setter also imports Inductor, which adds a second to every command.
    torch._C._set_deterministic_algorithms(True)
    # Deterministic mode would also fill every new buffer with NaN, which slows each step.
    torch.utils.deterministic.fill_uninitialized_memory = False  # type: ignore[attr-defined]
    torch.backends.cudnn.benchmark = False
    if torch.backends.cuda.is_built():
        register_cuda_kernels()
    set_precision("float32")


def set_precision(precision: str) -> None:
    """With tf32, CUDA multiplies with 10-bit mantissas. It has no effect on a CPU."""
    torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = precision == "tf32"

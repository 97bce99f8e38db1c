"""What a process that cnnlab started does at its exit, and on a fatal signal."""

import os
import signal
import subprocess
import sys

import pytest

# SIGSEGV is sent, and core dumps are disabled.
CRASH = (
    "import os, resource; resource.setrlimit(resource.RLIMIT_CORE, (0, 0));"
    "crash = lambda: os.kill(os.getpid(), 11);"
)
START = "import atexit, sys, cnnlab; cnnlab.start_quickly();"


def run_python(code):
    environment = os.environ | {"PYTHONFAULTHANDLER": ""}
    command = [sys.executable, "-c", code]
    return subprocess.run(command, env=environment, capture_output=True, text=True)


@pytest.mark.parametrize(
    "code",
    [
        f"{CRASH} {START} crash()",
        f"{CRASH} import atexit; atexit.register(crash); {START} sys.modules['triton'] = sys",
        f"{START} import os; os.execl(sys.executable, sys.executable, '-c', '{CRASH} crash()')",
    ],
    ids=["running", "after descriptor 2 is redirected", "in another interpreter"],
)
def test_segmentation_fault_prints_the_stack(code):
    process = run_python(code)
    assert process.returncode == -signal.SIGSEGV
    assert "Segmentation fault" in process.stderr and "in <lambda>" in process.stderr


def test_progress_bar_leaves_no_thread():
    code = f"{START} import threading, tqdm; tqdm.tqdm().close(); print(threading.active_count())"
    assert run_python(code).stdout == "1\n"

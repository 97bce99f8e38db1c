"""A head node that is started as in docs/scaling.md, on loopback."""

import os
import re
import signal
from pathlib import Path
from tempfile import TemporaryDirectory

from support.imports import ROOT
from support.projects import Project, find_free_port, wait_until

HEAD_OPTIONS = "--block --num-cpus 0 --num-gpus 0 --object-store-memory 134217728"
# Ray caches its token, so each one is tried in a forked process.
CONNECT_SCRIPT = """
import multiprocessing, os
from cnnlab.core.errors import exit_on_user_error
from cnnlab.train.executors.ray_cluster import select_cluster_device

@exit_on_user_error()
def connect(variables):
    os.environ.update(variables)
    print(select_cluster_device("auto"), flush=True)

for variables in {}, {"HOME": os.environ["RAY_TMPDIR"]}, {"RAY_AUTH_TOKEN": "another-token"}:
    process = multiprocessing.get_context("fork").Process(target=connect, args=(variables,))
    process.start()
    process.join()
"""


def test_documented_head_accepts_its_token_and_rejects_a_missing_or_wrong_one(tmp_path):
    manual = (ROOT / "docs/scaling.md").read_text()
    *setup_commands, start_command = re.search(r"the head:\n((?:.+\n)+)", manual)[1].splitlines()
    (tmp_path / "setup.sh").write_text("\n".join(setup_commands))
    (tmp_path / "connect.py").write_text(CONNECT_SCRIPT)
    with TemporaryDirectory() as ray_directory:  # tmp_path is too long for a Unix socket
        environment = {
            "HOME": str(tmp_path),
            "RAY_TMPDIR": ray_directory,
            "RAY_AUTH_MODE": "token",
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # binds Ray to 127.0.0.1
            "CNNLAB_DEVICE": "",
        }
        machine = Project(tmp_path, environment)
        machine.run("sh -e setup.sh")
        # Without this file, the head would query cloud metadata endpoints.
        assert (tmp_path / "ray_bootstrap_config.yaml").read_text() == "provider: {type: local}\n"
        head = machine.start(f"{start_command} {HEAD_OPTIONS} --port {find_free_port()}")

        def is_started():
            assert head.poll() is None, head.stdout.read()
            return Path(ray_directory, "ray/ray_current_cluster").exists()

        try:
            wait_until(is_started)
            output = machine.run("python connect.py")
        finally:
            os.killpg(head.pid, signal.SIGTERM)
            head.communicate()
    assert output.startswith("cpu\n") and len(output.splitlines()) <= 4  # Ray logs a rejection
    assert output.count("Copy ~/.ray/auth_token from the head node") == 2

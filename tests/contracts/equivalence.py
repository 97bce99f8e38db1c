"""Require identical numerics from the working tree and a base commit, on this machine.

Each runs its own copy of numerics.py on its own src/, in the current Python environment.
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
RECORDER = "tests/contracts/numerics.py"


def export_commit(commit, output_directory):
    archive = subprocess.run(["git", "archive", commit], cwd=ROOT, stdout=subprocess.PIPE)
    if archive.returncode:
        sys.exit(f"Cannot export BASE={commit}.")
    output_directory.mkdir()
    subprocess.run(["tar", "-x", "-C", output_directory], input=archive.stdout, check=True)
    if not (output_directory / RECORDER).is_file():
        sys.exit(f"BASE={commit} has no {RECORDER}. Use a later commit.")


def start_recording(checkout, output_path):
    """The recorder exits with 1 unless it imported cnnlab from `checkout`."""
    environment = os.environ | {"PYTHONPATH": str(checkout / "src"), "OMP_NUM_THREADS": "1"}
    return subprocess.Popen([sys.executable, RECORDER, output_path], cwd=checkout, env=environment)


def find_differences(base_records, current_records):
    """Map the name of each recipe that differs to the names of its differing values."""
    differences = {}
    for name in base_records | current_records:
        base, current = base_records.get(name, {}), current_records.get(name, {})
        if base != current:
            differences[name] = [key for key in base | current if base.get(key) != current.get(key)]
    return differences


def check_equivalence(commit):
    with tempfile.TemporaryDirectory() as temporary_path:
        directory = Path(temporary_path)
        export_commit(commit, directory / "base")
        outputs = {directory / "base": directory / "base.json", ROOT: directory / "current.json"}
        processes = [start_recording(checkout, path) for checkout, path in outputs.items()]
        base_code, current_code = (process.wait() for process in processes)
        if base_code or current_code:
            sys.exit(f"{RECORDER} exited with {base_code} in {commit}, and {current_code} here.")
        base_records, current_records = (json.loads(path.read_text()) for path in outputs.values())
    if differences := find_differences(base_records, current_records):
        lines = [f"  {name}: {', '.join(keys)}" for name, keys in differences.items()]
        sys.exit("\n".join([f"These recipes differ from {commit}:", *lines]))
    print(f"All {len(current_records)} records are identical to those of {commit}.")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit("Usage: make equivalence BASE=COMMIT")
    check_equivalence(sys.argv[1])

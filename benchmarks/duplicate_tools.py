"""Run one duplicate detector on a directory, and write its sets of file paths as JSON.

Usage: python -m benchmarks.duplicate_tools TOOL DIRECTORY OUTPUT_FILE
"""

import json
import multiprocessing
import sys
from functools import partial
from pathlib import Path


def run_cnnlab(directory):
    from cnnlab.use.audit import audit_path

    report = audit_path(Path(directory))
    return report["exact_copies"] + report["near_copies"]


def run_cleanvision(directory):
    """cleanvision has no threshold: it groups equal hashes."""
    from cleanvision import Imagelab

    issue_types = {"exact_duplicates": {}, "near_duplicates": {"hash_type": "phash"}}
    (imagelab := Imagelab(directory)).find_issues(issue_types, verbose=False)
    return [paths for name in issue_types for paths in imagelab.info[name]["sets"]]


def run_imagededup(method_name, max_distance, directory):
    from imagededup import methods

    duplicates = getattr(methods, method_name)(verbose=False).find_duplicates(
        directory, max_distance_threshold=max_distance, recursive=True
    )
    return [[path, *others] for path, others in duplicates.items()]


TOOLS = {
    "cnnlab": run_cnnlab,
    "cleanvision phash": run_cleanvision,
    "imagededup PHash 10": partial(run_imagededup, "PHash", 10),
    "imagededup DHash 10": partial(run_imagededup, "DHash", 10),
    "imagededup WHash 2": partial(run_imagededup, "WHash", 2),
    "imagededup AHash 2": partial(run_imagededup, "AHash", 2),
}

if __name__ == "__main__":
    multiprocessing.set_start_method("fork")  # or each worker of a peer would import PyTorch
    tool_name, directory, output_file = sys.argv[1:]
    Path(output_file).write_text(json.dumps(TOOLS[tool_name](directory)))

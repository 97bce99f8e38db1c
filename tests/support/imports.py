"""The project's import graph, read from the source. It includes imports inside functions."""

import ast
import re
from pathlib import Path

ROOT = Path(__file__).parents[2]
PACKAGE = ROOT / "src/cnnlab"


def list_direct_imports(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, f"{path}: relative import"
            yield node.module
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def find_transitive_imports(*paths):
    """The project files that `paths` load, themselves included, and their third-party imports."""
    files, third_party, pending = set(), set(), [*paths]
    while pending:
        if (file := pending.pop()) in files:
            continue
        files.add(file)
        for name in list_direct_imports(file):
            module = ROOT.joinpath("src", *name.split(".")).with_suffix(".py")
            if not name.startswith("cnnlab"):
                third_party.add(name.partition(".")[0])
            elif module.exists():
                pending.append(module)
    return {file.relative_to(ROOT).as_posix() for file in files}, third_party


def find_required_packages(*paths):
    """The names of the cnnlab subpackages that `paths` load."""
    files, _ = find_transitive_imports(*paths)
    return {match[1] for file in files if (match := re.match(r"src/cnnlab/(\w+)/", file))}

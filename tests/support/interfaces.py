"""Describe the public interfaces as flat mappings, in which no internal name appears."""

import click
import torch
from ruamel.yaml import YAML

from cnnlab.cli import main
from cnnlab.compare.claims import Claim
from cnnlab.core.config import Config, Train
from cnnlab.core.study import StudyFile
from cnnlab.download.source import Source
from cnnlab.models.build import build_network
from cnnlab.preprocess.dataset import Inputs
from cnnlab.tune.space import Range, SearchSpaceFile

SCHEMAS = {
    "params": Config,
    "study": StudyFile,
    "claim": Claim,
    "tune": SearchSpaceFile,
    "tune_range": Range,
    "source": Source,
    "inputs": Inputs,
}


def describe_commands(command=main, path="cnnlab"):
    """Map each command, option and positional argument to its type and default."""
    description = {path: "command"}
    arguments = [parameter for parameter in command.params if isinstance(parameter, click.Argument)]
    for parameter in command.params:
        info = parameter.to_info_dict()
        names = [f"#{arguments.index(parameter)}"] if parameter in arguments else info["opts"]
        for name in names:
            description[f"{path} {name}"] = {
                "type": info["type"]["param_type"],
                "required": info["required"],
                "nargs": info["nargs"],
                "default": info["default"],
            }
            for choice in info["type"].get("choices", []):
                description[f"{path} {name}={choice}"] = "choice"
    for name, subcommand in getattr(command, "commands", {}).items():
        description |= describe_commands(subcommand, f"{path} {name}")
    return description


def describe_schema(name):
    """Map each key of a schema to its default. Each allowed value is a `KEY=VALUE` entry."""
    schema, description = SCHEMAS[name].model_json_schema(), {}

    def visit_node(node, path):
        if "$ref" in node:
            node = schema["$defs"][node["$ref"].rpartition("/")[2]]
        for value in node.get("enum", [node["const"]] if "const" in node else []):
            description[f"{path}={value}"] = "choice"
        for key, child in node.get("properties", {}).items():
            default = child.get("default", "required" if key in node.get("required", []) else None)
            description[f"{path}.{key}"] = "section" if "$ref" in child else default
            visit_node(child, f"{path}.{key}")
        for child in node.get("anyOf", []):
            visit_node(child, path)
        for key in "items", "additionalProperties", "propertyNames":
            if isinstance(node.get(key), dict):
                visit_node(node[key], f"{path}.*")

    visit_node(schema, name)
    # A study repeats the sections of params.yaml.
    repeated = (".preprocess.", ".augment.", ".train.") if name == "study" else ()
    return {k: v for k, v in description.items() if not any(part in k for part in repeated)}


def describe_pipeline(path):
    """Map each stage of a dvc.yaml to its command and its paths, except for code dependencies."""
    pipeline, description = YAML(typ="safe").load(path), {}
    for name, stage in pipeline["stages"].items():
        stage = stage.get("do", stage)
        description[f"{name}.cmd"] = stage["cmd"]
        for kind in "deps", "outs", "metrics", "plots":
            paths = [e if isinstance(e, str) else next(iter(e)) for e in stage.get(kind, [])]
            paths = [path for path in paths if path.split("/")[0] not in ("src", "stages")]
            description[f"{name}.{kind}"] = sorted(paths)
    plots = pipeline.get("plots", [])
    return description | {"plots": [e if isinstance(e, str) else next(iter(e)) for e in plots]}


def describe_state_dict(train_options, size):
    """Return `KEY:SHAPE` for each tensor of a network with one input channel and ten classes."""
    inputs = Inputs(
        classes=list("0123456789"), channels=1, size=size, resize="smooth", offset=[0], divisor=[1]
    )
    with torch.device("meta"):
        state_dict = build_network(inputs, Train(**train_options)).state_dict()
    return [f"{key}:{'x'.join(map(str, tensor.shape))}" for key, tensor in state_dict.items()]

"""The configuration of one experiment: one section per stage that has parameters."""

import re
from collections.abc import Mapping
from typing import TYPE_CHECKING, Annotated, Any, Literal

from pydantic import Field, field_validator

from cnnlab.core.options import check_options, list_supporting
from cnnlab.core.registry import (
    LOSSES,
    OPTIMIZERS,
    SCHEDULES,
    TASKS,
    TIMM_PREFIX,
    LossSpec,
    ModelSpec,
    TaskSpec,
    get_model_spec,
    normalize_model_name,
)
from cnnlab.core.schema import Schema

if TYPE_CHECKING:
    LossName = str
    OptimizerName = str
    ScheduleName = str
else:
    LossName, OptimizerName, ScheduleName = (
        Literal[*LOSSES],
        Literal[*OPTIMIZERS],
        Literal[*SCHEDULES],
    )
Resize = Literal["smooth", "bilinear", "antialiased", "nearest"]
Fit = Literal["stretch", "crop", "pad", "ink"]
Balance = Literal["none", "copies", "weights"]
Scaling = Literal["divide_255", "minmax", "zscore", "invert"]
Split = Literal["train", "validation", "test"]
DatasetSplit = Literal[Split, "transfer"]  # transfer is another domain, such as MNIST for Omniglot
Seed = Annotated[int, Field(ge=0, lt=2**32)]
LearningRate = Annotated[float, Field(gt=0, le=1e30)]
Fraction = Annotated[float, Field(ge=0, lt=1)]

# Added after version 1 of the stored formats. They are not stored at their defaults, which keeps
# the result ids of existing baselines valid.
OMITTED_AT_DEFAULT = {"train.fast_path"}


class Data(Schema):
    name: str = "mnist5k"


class Preprocess(Schema):
    size: int = Field(default=32, ge=1, le=1024)
    resize: Resize = "smooth"
    fit: Fit = "stretch"
    scaling: Scaling = "divide_255"
    split_by: Literal["image", "identity"] = "image"
    validation: float = Field(default=0.1, ge=0, lt=1)
    test: float = Field(default=0.2, gt=0, lt=1)
    folds: int = Field(default=1, ge=1, le=20)
    split_seed: Seed = 0
    copies: Literal["near", "exact", "ignore"] = "near"
    keep: dict[str, Annotated[float, Field(gt=0, le=1)]] = {}  # class: training fraction
    only: dict[Literal["train", "validation"], str] = {}  # split: path pattern

    def check_consistency(self) -> None:
        for pattern in self.only.values():
            try:
                re.compile(pattern)
            except re.error as error:
                raise ValueError(
                    f"only holds {pattern!r}, which is not a regular expression: {error}"
                ) from None
        if self.split_by == "identity" and (self.folds > 1 or not self.validation):
            raise ValueError("split_by identity needs folds of 1, and validation above 0.")


class Augment(Schema):
    policy: str | list[Any] = "none"
    balance: Balance = "none"
    copies: int = Field(default=0, ge=0, le=100)

    @field_validator("policy", mode="before")
    @classmethod
    def _require_name_or_list(cls, policy: object) -> object:
        if not isinstance(policy, str | list):
            raise ValueError("give a policy's name, such as none, or a list of transforms.")
        return policy

    @property
    def changes_images(self) -> bool:
        return self.policy not in ("none", [])


class Layer(Schema):
    """Optimizer overrides for one block."""

    lr: LearningRate | None = None
    momentum: Fraction | None = None
    l2: float = Field(default=0, ge=0, le=100)


class Train(Schema):
    model: str = "lenet5"
    pretrained: bool = True
    frozen: bool = True
    activation: Literal["default", "tanh", "relu", "leaky_relu", "elu"] = "default"
    pooling: Literal["default", "average", "max"] = "default"
    dropout: Fraction = 0.0
    batchnorm: bool = False
    bias_init: float = Field(default=0.01, ge=-100, le=100)
    loss: LossName = "cross_entropy"
    label_smoothing: Fraction = 0.0
    pairs: int = Field(default=30_000, ge=2, le=2_000_000)
    turns: bool = False
    optimizer: OptimizerName = "adam"
    lr: LearningRate = 0.001
    momentum: Fraction = 0.0
    betas: list[Fraction] = Field(default=[0.9, 0.999], min_length=2, max_length=2)
    layers: dict[str, Layer] = {}
    schedule: ScheduleName = "constant"
    decay: float = Field(default=0.1, gt=0, lt=1)
    period: int = Field(default=5, ge=1)
    weight_decay: float = Field(default=0.0, ge=0, le=100)
    epsilon: float = Field(default=1e-8, gt=0, le=1)
    moving_average: Fraction = 0.0
    batch_size: int = Field(default=64, ge=1, le=65_536)
    epochs: int = Field(default=10, ge=1, le=10_000)
    steps: int = Field(default=0, ge=0)
    patience: int = Field(default=0, ge=0)
    precision: Literal["float32", "tf32", "bfloat16"] = "float32"
    all_cores: bool = False
    fast_path: bool = True
    seeds: list[Seed] = Field(default=[0, 1, 2, 3], min_length=1, max_length=1000)
    watch: list[Split] = ["validation"]
    trials: int = Field(default=320, ge=1, le=100_000)

    @field_validator("model")
    @classmethod
    def _normalize_model(cls, model: str) -> str:
        return normalize_model_name(model)

    @property
    def model_spec(self) -> ModelSpec:
        return get_model_spec(self.model)

    @property
    def loss_spec(self) -> LossSpec:
        return LOSSES[self.loss]

    @property
    def task_spec(self) -> TaskSpec:
        return TASKS[self.loss_spec.task]

    @property
    def backbone(self) -> str:
        """The timm model name, or an empty string for any other model."""
        return self.model.removeprefix(TIMM_PREFIX) if self.model_spec.has_backbone else ""

    def to_stored_dict(self) -> dict[str, Any]:
        """The keys of a model file's header. `seeds` and `watch` do not affect the weights."""
        stored = omit_new_defaults(flatten_section("train", self))
        values = {key.removeprefix("train."): value for key, value in stored.items()}
        return {key: value for key, value in values.items() if key not in ("seeds", "watch")}

    def check_consistency(self) -> None:
        self._check_model()
        self._check_loss()
        self._check_optimizer()
        if len(set(self.seeds)) < len(self.seeds):
            raise ValueError(f"seeds is {self.seeds}, but each seed may appear only once.")

    def _check_model(self) -> None:
        spec = self.model_spec
        if spec.has_backbone and self.frozen and not self.pretrained:
            raise ValueError(
                "a backbone that is not pretrained must be trained. Set frozen to false."
            )
        if spec.has_backbone and {self.activation, self.pooling} != {"default"}:
            raise ValueError(
                f"the layers of {self.model} are fixed. Set activation and pooling to default."
            )
        if self.batchnorm and spec.batchnorm != "optional":
            raise ValueError(
                f"batch norm is {spec.batchnorm} in {self.model}. Set batchnorm to false."
            )
        if (self.batchnorm or spec.batchnorm == "built-in") and self.batch_size == 1:
            raise ValueError("batch_size is 1, but batch norm needs 2 or more.")
        if spec.has_output_layer and (self.dropout or self.task_spec.outputs_embeddings):
            remedy = "Set dropout to 0." if self.dropout else "Use a classification loss."
            raise ValueError(f"{self.model} has its own output layer. {remedy}")
        if spec.required_loss not in (None, self.loss):
            raise ValueError(f"{self.model} needs the loss {spec.required_loss}.")

    def _check_loss(self) -> None:
        spec = self.loss_spec
        if spec.required_model not in (None, self.model):
            raise ValueError(f"the loss {self.loss} needs the model {spec.required_model}.")
        if (sizes := spec.batch_sizes) and self.batch_size not in sizes:
            raise ValueError(
                f"{self.loss} needs a batch_size from {sizes[0]} to {sizes[-1]:,}, "
                f"in steps of {sizes.step}."
            )
        check_options("train", self, "train.loss", self.loss, LOSSES)

    def _check_optimizer(self) -> None:
        check_options("train", self, "train.optimizer", self.optimizer, OPTIMIZERS)
        has_layer_momentum = any(layer.momentum for layer in self.layers.values())
        if (has_layer_momentum or SCHEDULES[self.schedule].changes_momentum) and (
            self.optimizer not in (supported := list_supporting("train.momentum", OPTIMIZERS))
        ):
            cause = "momentum in layers" if has_layer_momentum else f"the schedule {self.schedule}"
            raise ValueError(f"{cause} needs train.optimizer {' or '.join(supported)}.")
        if self.patience and "validation" not in self.watch:
            raise ValueError("patience needs validation in watch.")


class Config(Schema):
    data: Data = Data()
    preprocess: Preprocess = Preprocess()
    augment: Augment = Augment()
    train: Train = Train()

    def check_consistency(self) -> None:
        train, preprocess = self.train, self.preprocess
        if preprocess.size < train.model_spec.min_input_size:
            raise ValueError(
                f"preprocess.size is {preprocess.size}, but train.model {train.model} "
                f"needs {train.model_spec.min_input_size} or more."
            )
        if preprocess.split_by != train.task_spec.split_by:
            losses = [
                name
                for name, spec in LOSSES.items()
                if TASKS[spec.task].split_by == preprocess.split_by
            ]
            raise ValueError(
                f"preprocess.split_by is {preprocess.split_by}, but train.loss is {train.loss}. "
                f"Set preprocess.split_by to {train.task_spec.split_by}, or train.loss to one of: "
                f"{', '.join(losses)}."
            )
        check_options("augment", self.augment, "train.loss", train.loss, LOSSES)
        if self.augment.copies and not self.augment.changes_images:
            raise ValueError("augment.copies needs an augment.policy other than none.")
        if train.patience and (preprocess.folds > 1 or not preprocess.validation):
            raise ValueError("train.patience needs one fold, and a preprocess.validation above 0.")

    @property
    def shares_features(self) -> bool:
        """Whether a frozen backbone gets the same input in every epoch, so its output is cached."""
        is_augmented = self.augment.changes_images or self.train.turns
        return self.train.model_spec.has_backbone and self.train.frozen and not is_augmented

    def to_flat_dict(self) -> dict[str, Any]:
        """All settings, under the names that `dvc exp run -S` takes."""
        return {
            key: value
            for name, section in self
            for key, value in flatten_section(name, section).items()
        }

    def to_stored_dict(self) -> dict[str, Any]:
        """The settings of an outcome and of a result id."""
        return omit_new_defaults(self.to_flat_dict())

    def matches_settings(self, stored_settings: dict[str, Any]) -> bool:
        return fill_defaults(stored_settings) == self.to_flat_dict()

    def get_changes_from(self, other: Config) -> dict[str, Any]:
        previous = other.to_flat_dict()
        return {key: value for key, value in self.to_flat_dict().items() if value != previous[key]}


def flatten_section(name: str, section: Schema) -> dict[str, Any]:
    return {f"{name}.{key}": value for key, value in section.model_dump().items()}


DEFAULT_SETTINGS = Config().to_flat_dict()


def fill_defaults(stored_settings: Mapping[str, Any]) -> dict[str, Any]:
    """A key that is missing from stored settings had its default value."""
    return DEFAULT_SETTINGS | dict(stored_settings)


def omit_new_defaults(settings: dict[str, Any]) -> dict[str, Any]:
    return {
        key: value
        for key, value in settings.items()
        if key not in OMITTED_AT_DEFAULT or value != DEFAULT_SETTINGS[key]
    }

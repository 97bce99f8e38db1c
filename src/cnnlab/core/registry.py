"""The definitions of tasks, losses, models, optimizers and schedules.

An implementation is a "module:attribute" reference that `pkgutil.resolve_name` imports on use, so
validating a configuration never imports PyTorch. `config_keys` lists the keys that an entry reads,
of those that some configurations do not read.
"""

import re
from dataclasses import dataclass
from typing import Literal

from cnnlab.core.schema import format_suggestion

TIMM_PREFIX = "timm/"
HUB_PREFIX = "hf-hub:"  # timm's name for a Hugging Face repository
CUSTOM_PREFIX = "models/"
IMAGES_PER_IDENTITY = 4  # in a batch of GroupObjective

_ARCHITECTURES = "cnnlab.models.architectures"
_OBJECTIVES = "cnnlab.train.objectives"


@dataclass(frozen=True, kw_only=True)
class TaskSpec:
    """What is predicted and scored."""

    split_by: Literal["image", "identity"]
    outputs_embeddings: bool  # the network returns embeddings, not logits
    evaluator: str
    report_section: str
    sample_description: str  # plural; a template that may use {ways}
    predictor: str | None  # None if its models cannot be served
    config_keys: tuple[str, ...] = ()


TASKS = {
    "classification": TaskSpec(
        split_by="image",
        outputs_embeddings=False,
        evaluator="cnnlab.evaluate.classification:evaluate_classification",
        report_section="cnnlab.report.sections:format_class_table",
        sample_description="test images",
        predictor="cnnlab.use.served",
    ),
    "one_shot": TaskSpec(
        split_by="identity",
        outputs_embeddings=True,
        evaluator="cnnlab.evaluate.one_shot:evaluate_one_shot",
        report_section="cnnlab.report.sections:format_episode_table",
        sample_description="{ways}-way one-shot trials",
        predictor=None,
        config_keys=("train.trials",),
    ),
}


@dataclass(frozen=True, kw_only=True)
class LossSpec:
    """The defaults describe a per-image loss on class logits."""

    task: str = "classification"
    objective: str = f"{_OBJECTIVES}.classification:ClassificationObjective"
    criterion: str  # its signature is defined by the objective
    head: str = "cnnlab.models.heads:create_linear_head"  # (feature_count, inputs) -> nn.Module
    output_activation: str | None = "cnnlab.models.losses:apply_softmax"  # logits -> confidences
    has_cosine_embedding: bool = True  # required by the gallery
    batch_sizes: range | None = None
    required_model: str | None = None
    fused_optimizer: bool = False  # on a CPU; CUDA always uses the fused kernels
    options: tuple[str, ...] = ("train.steps", "augment.balance")  # an error with other losses
    config_keys: tuple[str, ...] = ()


def _define_group_loss(criterion: str) -> LossSpec:
    return LossSpec(
        task="one_shot",
        objective=f"{_OBJECTIVES}.groups:GroupObjective",
        criterion=f"{_OBJECTIVES}.metric_losses:{criterion}",
        head="cnnlab.models.heads:create_cosine_head",
        output_activation=None,
        batch_sizes=range(2 * IMAGES_PER_IDENTITY, 1025, IMAGES_PER_IDENTITY),
        options=("train.turns",),
    )


LOSSES = {
    "cross_entropy": LossSpec(
        criterion="cnnlab.models.losses:compute_cross_entropy",
        options=("train.steps", "augment.balance", "train.label_smoothing"),
    ),
    "double_softmax": LossSpec(criterion="cnnlab.models.losses:compute_double_softmax"),
    "sigmoid_mse": LossSpec(
        criterion="cnnlab.models.losses:compute_sigmoid_mse", output_activation="torch:sigmoid"
    ),
    "rbf_distance": LossSpec(
        criterion="cnnlab.models.losses:compute_rbf_distance", required_model="lenet1998"
    ),
    "rbf_map": LossSpec(
        criterion="cnnlab.models.losses:compute_rbf_map", required_model="lenet1998"
    ),
    "pair_cross_entropy": LossSpec(
        task="one_shot",
        objective=f"{_OBJECTIVES}.pairs:PairObjective",
        criterion="torch.nn.functional:binary_cross_entropy_with_logits",
        head="cnnlab.models.heads:create_weighted_l1_head",
        output_activation=None,
        has_cosine_embedding=False,
        options=("augment.copies",),
        config_keys=("train.pairs",),
    ),
    "contrastive": _define_group_loss("create_contrastive_loss"),
    "triplet": _define_group_loss("create_triplet_loss"),
    "prototypical": _define_group_loss("PrototypicalLoss"),
    "cosine_margin": LossSpec(
        task="one_shot",
        objective=f"{_OBJECTIVES}.proxies:ProxyObjective",
        criterion=f"{_OBJECTIVES}.metric_losses:CosineMarginLoss",
        head="cnnlab.models.heads:create_cosine_head",
        output_activation=None,
        fused_optimizer=True,  # the proxies outnumber the weights
        options=("train.turns",),
    ),
}


@dataclass(frozen=True, kw_only=True)
class ModelSpec:
    builder: str  # (inputs, train_config) -> (blocks, feature_count)
    initializer: str = "cnnlab.models.initializers:initialize_xavier"  # (layer, name, train_config)
    min_input_size: int = 1
    batchnorm: Literal["optional", "built-in", "unsupported"] = "optional"
    has_output_layer: bool = False  # so the loss adds no head
    has_embedding: bool = True
    has_backbone: bool = False
    objective: str | None = None  # replaces the loss's objective
    required_loss: str | None = None
    config_keys: tuple[str, ...] = ("preprocess.scaling", "train.bias_init")
    linear_head_keys: tuple[str, ...] = ("train.bias_init",)  # read if the loss adds that head


def _define_bias_free_model(builder: str, min_input_size: int) -> ModelSpec:
    return ModelSpec(
        builder=f"{_ARCHITECTURES}.{builder}",
        min_input_size=min_input_size,
        batchnorm="built-in",
        config_keys=("preprocess.scaling",),
    )


def _define_ensnet(builder: str) -> ModelSpec:
    return ModelSpec(
        builder=f"{_ARCHITECTURES}.ensnet:{builder}",
        min_input_size=7,
        batchnorm="built-in",
        has_output_layer=True,
        has_embedding=False,
        objective=f"{_OBJECTIVES}.alternating:AlternatingObjective",
        required_loss="cross_entropy",
    )


def _define_koch(builder: str, min_input_size: int) -> ModelSpec:
    return ModelSpec(
        builder=f"{_ARCHITECTURES}.koch:{builder}",
        initializer=f"{_ARCHITECTURES}.koch:initialize_layer",
        min_input_size=min_input_size,
        batchnorm="unsupported",
        config_keys=("preprocess.scaling",),
        linear_head_keys=(),
    )


MODELS = {
    "mlp": ModelSpec(builder=f"{_ARCHITECTURES}.stacks:build_mlp"),
    "lenet5": ModelSpec(builder=f"{_ARCHITECTURES}.stacks:build_lenet5", min_input_size=16),
    "lenet5_conv": ModelSpec(
        builder=f"{_ARCHITECTURES}.stacks:build_lenet5_conv", min_input_size=32
    ),
    "lenet1998": ModelSpec(
        builder=f"{_ARCHITECTURES}.lenet1998:build_lenet1998",
        initializer=f"{_ARCHITECTURES}.lenet1998:initialize_layer",
        batchnorm="unsupported",
        has_output_layer=True,
        config_keys=("preprocess.scaling",),
    ),
    "convnet": ModelSpec(builder=f"{_ARCHITECTURES}.stacks:build_convnet", min_input_size=26),
    "resnet": _define_bias_free_model("resnet:build_resnet", 16),
    "conv6": _define_bias_free_model("stacks:build_conv6", 16),
    "plain_cnn": ModelSpec(builder=f"{_ARCHITECTURES}.stacks:build_plain_cnn", min_input_size=4),
    "ensnet": _define_ensnet("build_ensnet"),
    "ensnet_reduced": _define_ensnet("build_ensnet_reduced"),
    "capsules": ModelSpec(
        builder=f"{_ARCHITECTURES}.capsules:build_capsules",
        initializer=f"{_ARCHITECTURES}.capsules:initialize_layer",
        min_input_size=19,
        batchnorm="built-in",
        has_output_layer=True,
        has_embedding=False,
        config_keys=("preprocess.scaling",),
    ),
    "digits_quick": _define_bias_free_model("digits:build_digits_quick", 9),
    "digits_deep": _define_bias_free_model("digits:build_digits_deep", 20),
    "koch": _define_koch("build_koch", 65),
    "koch_reduced": _define_koch("build_koch_reduced", 19),
    "koch_dense": _define_koch("build_koch_dense", 1),
}


@dataclass(frozen=True, kw_only=True)
class OptimizerSpec:
    factory: str  # (parameter_groups, train_config) -> Optimizer
    options: tuple[str, ...] = ()  # an error with other optimizers
    config_keys: tuple[str, ...] = ("train.betas", "train.epsilon")


OPTIMIZERS = {
    "sgd": OptimizerSpec(
        factory="cnnlab.train.optimizers:create_sgd", options=("train.momentum",), config_keys=()
    ),
    "adam": OptimizerSpec(factory="cnnlab.train.optimizers:create_adam"),
    "adamw": OptimizerSpec(factory="cnnlab.train.optimizers:create_adamw"),
    "radam": OptimizerSpec(factory="cnnlab.train.optimizers:create_radam"),
}


@dataclass(frozen=True, kw_only=True)
class ScheduleSpec:
    factory: str | None  # (optimizer, train_config, steps_per_epoch) -> LRScheduler
    changes_momentum: bool = False
    config_keys: tuple[str, ...] = ()


SCHEDULES = {
    "constant": ScheduleSpec(factory=None),
    "cosine": ScheduleSpec(factory="cnnlab.train.schedules:create_cosine"),
    "cosine_restarts": ScheduleSpec(
        factory="cnnlab.train.schedules:create_cosine_restarts", config_keys=("train.period",)
    ),
    "time_based": ScheduleSpec(
        factory="cnnlab.train.schedules:create_time_based", config_keys=("train.decay",)
    ),
    "exponential": ScheduleSpec(
        factory="cnnlab.train.schedules:create_exponential", config_keys=("train.decay",)
    ),
    "one_cycle": ScheduleSpec(factory="cnnlab.train.schedules:create_one_cycle"),
    "koch": ScheduleSpec(factory="cnnlab.train.schedules:create_koch", changes_momentum=True),
}

# A backbone applies its own normalization, so it does not read preprocess.scaling.
TIMM_MODEL = ModelSpec(
    builder=f"{_ARCHITECTURES}.backbones:build_backbone",
    initializer=f"{_ARCHITECTURES}.backbones:initialize_layer",
    min_input_size=32,
    batchnorm="built-in",
    has_backbone=True,
    config_keys=("train.pretrained", "train.frozen"),
)

CONDITIONAL_KEYS = tuple(
    dict.fromkeys(
        key
        for registry in (TASKS, LOSSES, MODELS, {"": TIMM_MODEL}, OPTIMIZERS, SCHEDULES)
        for spec in registry.values()
        for key in spec.config_keys
    )
)

# Its `build` function receives the whole train section, so it may read any key.
CUSTOM_MODEL = ModelSpec(
    builder="cnnlab.models.custom:build_custom_blocks",
    initializer="cnnlab.models.custom:initialize_layer",
    config_keys=CONDITIONAL_KEYS,
)


def normalize_model_name(name: str) -> str:
    if re.fullmatch(rf"{TIMM_PREFIX}[\w.-]+", name):
        return name
    if re.fullmatch(rf"({TIMM_PREFIX})?{HUB_PREFIX}[\w.-]+/[\w.-]+(@[\w-][\w.-]*)?", name):
        return TIMM_PREFIX + name.removeprefix(TIMM_PREFIX)
    if re.fullmatch(rf"{CUSTOM_PREFIX}[\w-]+(\.py)?", name):
        return name.removesuffix(".py") + ".py"
    if name.lower() in MODELS:
        return name.lower()
    raise ValueError(
        f"{name!r} is unknown. {format_suggestion(name, list(MODELS))} "
        f"For a pretrained backbone, write {TIMM_PREFIX}NAME, such as {TIMM_PREFIX}resnet18, "
        f"or {TIMM_PREFIX}{HUB_PREFIX}OWNER/REPOSITORY; for a custom model, {CUSTOM_PREFIX}NAME.py."
    )


def get_model_spec(name: str) -> ModelSpec:
    prefix, separator, _ = name.partition("/")
    if separator:
        return {TIMM_PREFIX: TIMM_MODEL, CUSTOM_PREFIX: CUSTOM_MODEL}[prefix + separator]
    return MODELS[name]

"""Map images to unit-length embeddings, whose dot product is their cosine similarity."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np

from cnnlab.core.config import Train
from cnnlab.core.errors import UserError
from cnnlab.core.files import compute_digest
from cnnlab.core.paths import ARTIFACTS_DIRECTORY
from cnnlab.core.registry import TIMM_PREFIX
from cnnlab.models.architectures.backbones import get_pretrained_config
from cnnlab.models.device import select_device
from cnnlab.models.model import Model, compute_weights_digest
from cnnlab.preprocess.dataset import Dataset, Inputs
from cnnlab.use.classifier import find_models
from cnnlab.use.precision import use_float32
from cnnlab.use.sources import PathArgument

DATASET_PATTERNS = ("preprocess/dataset.json", "studies/preprocess/*/*/dataset.json")


@dataclass(frozen=True)
class Embedder:
    model: Model
    model_file: Path | None = None  # None for timm/NAME

    @classmethod
    def load(cls, name: PathArgument) -> Self:
        """Load timm/NAME, a model file or a study's experiment."""
        if str(name).startswith(TIMM_PREFIX):
            return cls(create_backbone_model(str(name)))
        model_file = find_models(name)[0]
        model = Model.load(model_file, select_device())
        train_config = model.train_config
        if not train_config.model_spec.has_embedding:
            raise UserError(
                f"{model_file} was trained with train.model {train_config.model}, which has no "
                "embedding layer. Specify another model."
            )
        if not train_config.loss_spec.has_cosine_embedding:
            raise UserError(
                f"{model_file} was trained with train.loss {train_config.loss}, whose embeddings "
                "are not comparable by cosine similarity. Train with another loss, such as "
                "prototypical."
            )
        return cls(model, model_file)

    @cached_property
    def embedding_size(self) -> int:
        size, channels = self.model.inputs.size, self.model.inputs.channels
        return self(np.zeros((1, size, size, channels), np.uint8)).shape[1]

    @cached_property
    def digest(self) -> str:
        """Covers all that determines the embeddings. Galleries store it, so it must not change."""
        inputs = self.model.inputs.model_dump(exclude={"classes"}, exclude_defaults=True)
        turns = {"turns": True} if self.model.train_config.turns else {}
        return compute_digest(compute_weights_digest(self.model.trunk), inputs | turns)

    @cached_property
    def training_identities(self) -> set[str]:
        """Empty for a classifier on a frozen backbone, where only the discarded head is trained."""
        train_config = self.model.train_config
        is_frozen = train_config.model_spec.has_backbone and train_config.frozen
        if is_frozen and not train_config.task_spec.outputs_embeddings:
            return set()
        return set(self.model.inputs.classes)

    @property
    def has_validation_split(self) -> bool:
        """Whether training held out validation identities."""
        return bool(self.model_file) and self.model.train_config.task_spec.outputs_embeddings

    def load_validation_images(self, max_count: int) -> dict[str, np.ndarray]:
        """The first image of each validation identity; empty if the dataset is not found."""
        if not self.has_validation_split or not (dataset := self._find_dataset()):
            return {}
        labels, first_indices = np.unique(dataset.get_labels("validation"), return_index=True)
        names = [dataset.label_names[label] for label in labels[:max_count]]
        images = dataset.get_images("validation")[first_indices[:max_count]]
        return dict(zip(names, images, strict=True))

    def _find_dataset(self) -> Dataset | None:
        scaling_fields = {"offset", "divisor"}  # a backbone overrides these
        expected_inputs = self.model.inputs.model_dump(exclude=scaling_fields)
        for dataset in iterate_project_datasets(self.model_file) if self.model_file else ():
            if dataset.inputs.model_dump(exclude=scaling_fields) == expected_inputs:
                return dataset
        return None

    def __call__(self, images: np.ndarray) -> np.ndarray:
        if not len(images):
            return np.empty((0, self.embedding_size))
        with use_float32(self.model.device):
            return self.model.compute_embeddings(images).numpy()


def create_backbone_model(name: str) -> Model:
    size = get_pretrained_config(name.removeprefix(TIMM_PREFIX)).input_size[-1]
    inputs = Inputs(classes=[], channels=3, size=size, resize="smooth", offset=[], divisor=[])
    # This configuration adds no trainable layer to the backbone.
    train_config = Train(model=name, frozen=False, loss="prototypical")
    return Model.create(inputs, train_config, select_device())


def iterate_project_datasets(model_file: Path) -> Iterator[Dataset]:
    """Yield the preprocessed datasets of each artifacts directory that contains `model_file`."""
    for directory in model_file.resolve().parents:
        if directory.name == ARTIFACTS_DIRECTORY.name:
            for pattern in DATASET_PATTERNS:
                yield from (Dataset(file.parent) for file in sorted(directory.glob(pattern)))

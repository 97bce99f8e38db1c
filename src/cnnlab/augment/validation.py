"""Run a policy before training: it must not fail, and each of its transforms must have an effect.

Every probability between 0 and 1 is set to 0.5, so that rare branches run too.
"""

import warnings
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from cnnlab.augment.policy import Policy, apply_transform
from cnnlab.augment.transforms import build_batch_transform, build_per_image_transform, parse_entry
from cnnlab.core.errors import UserError
from cnnlab.preprocess.dataset import ArrayView

MIN_SAMPLE_COUNT = 64
MAX_SAMPLE_COUNT = 1000  # reached only while a transform has had no effect
BATCH_SIZE = 8


def validate_policy(policy: Policy, images: np.ndarray | ArrayView) -> None:
    """`images` are the training images."""
    indices = np.resize(np.random.default_rng(0).permutation(len(images)), MAX_SAMPLE_COUNT)
    if policy.per_image_transforms:
        validate_per_image_transforms(policy.per_image_transforms, images, indices)
    for entry in policy.transforms[len(policy.per_image_transforms) :]:
        validate_batch_transform(entry, images, indices)


def validate_per_image_transforms(
    entries: list[Any], images: np.ndarray | ArrayView, indices: np.ndarray
) -> None:
    import albumentations  # lazy, because the import takes seconds

    monitor, has_net_effect = EffectMonitor(), False
    pipeline = albumentations.Compose([*map(monitor.build_transform, entries)])
    # One stream for all transforms, so that their branches run in every combination.
    pipeline.set_random_seed(0)
    pipeline.set_random_state(pipeline.random_generator, pipeline.py_random)
    with warnings.catch_warnings(action="ignore"):
        for sample_count, index in enumerate(indices, 1):
            image = images[index]
            has_net_effect |= not np.array_equal(apply_transform(pipeline, image), image)
            if has_net_effect and not monitor.ineffective and sample_count >= MIN_SAMPLE_COUNT:
                return
    names = [type(transform).__name__ for transform in monitor.ineffective]
    all_names = " followed by ".join(parse_entry(entry)[0] for entry in entries)
    raise create_no_effect_error(names[0] if names else all_names, image)


@dataclass
class EffectMonitor:
    ineffective: list[Any] = field(default_factory=list)  # have not changed their input so far

    def build_transform(self, entry: Any) -> Any:
        previous_count = len(self.ineffective)
        transform = build_per_image_transform(entry, self._attach_comparison)
        if len(self.ineffective) == previous_count:  # it holds nothing but NoOp
            self.ineffective.append(transform)
        return transform

    def _attach_comparison(self, transform: Any) -> None:
        from albumentations import BaseCompose, NoOp

        transform.p = equalize_probability(transform.p)
        # NoOp is a valid branch of a composition, such as OneOf.
        if isinstance(transform, BaseCompose) or type(transform) is NoOp:
            return
        apply_with_params = transform.apply_with_params

        def apply_and_compare(params: dict[str, Any], **targets: Any) -> dict[str, Any]:
            original = np.atleast_3d(targets["image"]).copy()
            results = apply_with_params(params, **targets)
            is_changed = not np.array_equal(np.atleast_3d(results["image"]), original)
            if is_changed and transform in self.ineffective:
                self.ineffective.remove(transform)
            return results

        transform.apply_with_params = apply_and_compare
        self.ineffective.append(transform)


def validate_batch_transform(
    entry: Any, images: np.ndarray | ArrayView, indices: np.ndarray
) -> None:
    import torch

    transform: Any = build_batch_transform(entry)
    if hasattr(transform, "each"):  # the probability of each component
        transform = transform.model_copy(update={"each": equalize_probability(transform.each)})
    for positions in np.arange(len(indices)).reshape(-1, BATCH_SIZE):
        batch = torch.from_numpy(images[indices[positions]]).permute(0, 3, 1, 2).float()
        if not torch.equal(transform(batch, positions, 0, 1, 0).round(), batch):
            return
    raise create_no_effect_error(parse_entry(entry)[0], images[0])


def equalize_probability(probability: float) -> float:
    return 0.5 if 0 < probability < 1 else probability


def create_no_effect_error(name: str, image: np.ndarray) -> UserError:
    return UserError(
        f"augment.policy: {name} has no effect on the training images, of shape {image.shape}: "
        f"it changed no pixel in {MAX_SAMPLE_COUNT:,} samples. Change its arguments, or remove it."
    )

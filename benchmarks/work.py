"""The workloads that every contender trains: the recipes of the source articles.

An epoch is a shuffled pass over the training split and a pass over the test split. The first epoch
is a warm-up.

- mnist: the full dataset.
- cats-dogs: 400 training images, truncated to full batches, and 100 test images.
- made-up: 50,000 and 12,500 synthetic RGB images in 100 classes. No kernel was tuned on this shape.
- omniglot: 2,048 pairs per epoch, and no test pass.
"""

from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from cnnlab.augment.policy import Policy
from cnnlab.core.config import Preprocess, Train
from cnnlab.core.paths import get_state_directory
from cnnlab.download.ingest import ingest_images
from cnnlab.download.manifest import Download
from cnnlab.download.run import download_dataset
from cnnlab.preprocess.dataset import Dataset
from cnnlab.preprocess.episodes import group_superclasses
from cnnlab.preprocess.run import build_dataset

WORK_DIRECTORY = Path(".cnnlab/benchmarks")
SYNTHETIC_DATASET, SYNTHETIC_IMAGE_COUNT = "made-up", 62_500


class Recipe(NamedTuple):
    dataset_name: str
    image_size: int
    train_config: Train
    policy: Policy = Policy([])
    test_batch_size: int = 250  # for the peers
    compares_parallelism: bool = False  # also measure train.all_cores, and concurrent seeds


MLP = Train(model="mlp", loss="sigmoid_mse", optimizer="sgd", lr=0.01, batch_size=8, epochs=4)
PHOTO_POLICY = Policy(
    [{"KerasAffine": {"rotation": 45, "shift": 0.15, "zoom": 0.5}}, "HorizontalFlip"]
)
KOCH = Train(
    model="koch",
    loss="pair_cross_entropy",
    pairs=2048,
    optimizer="sgd",
    lr=0.001,
    momentum=0.5,
    batch_size=128,
    epochs=2,
)


def define_lenet5_recipe(dataset_name: str, image_size: int, batchnorm: bool = False) -> Recipe:
    train_config = Train(batchnorm=batchnorm, epochs=4)
    return Recipe(dataset_name, image_size, train_config, compares_parallelism=True)


def define_convnet_recipe(batch_size: int) -> Recipe:
    train_config = Train(model="convnet", batch_size=batch_size, epochs=2)
    return Recipe("cats-dogs", 224, train_config, PHOTO_POLICY, test_batch_size=25)


RECIPES = {
    "mlp": Recipe("mnist", 20, MLP),
    "lenet5": define_lenet5_recipe("mnist", 32),
    "lenet5-batchnorm": define_lenet5_recipe("mnist", 32, batchnorm=True),
    "lenet5-made-up": define_lenet5_recipe(SYNTHETIC_DATASET, 48),
    "convnet": define_convnet_recipe(batch_size=100),
    "convnet-32": define_convnet_recipe(batch_size=32),
    "koch": Recipe("omniglot", 105, KOCH),
}


def write_synthetic_images(directory: Path, image_count: int, class_count: int = 100) -> None:
    """Each class is a 6 x 6 color pattern, and each image adds noise to it."""
    rng = np.random.default_rng(image_count)
    patterns = rng.integers(0, 64, (class_count, 6, 6, 3), np.uint8)
    for index in range(image_count):
        label = index % class_count
        (class_directory := directory / str(label)).mkdir(parents=True, exist_ok=True)
        pixels = patterns[label] + rng.integers(0, 192, (6, 6, 3), np.uint8)
        cv2.imwrite(str(class_directory / f"{index}.jpg"), cv2.resize(pixels, (96, 96)))


def fetch_dataset(name: str) -> list:
    """Run the download stage into WORK_DIRECTORY / name, and return the manifest entries."""
    output_directory = WORK_DIRECTORY / name
    if name == SYNTHETIC_DATASET:
        image_directory = WORK_DIRECTORY / f"{name}-files"
        write_synthetic_images(image_directory, SYNTHETIC_IMAGE_COUNT)
        entries = ingest_images(image_directory, output_directory)
        Download(output_directory).write_manifest(entries, image_directory)
        return entries
    cache_directory = get_state_directory() / "downloads"
    return download_dataset(Path("data", name), cache_directory, output_directory)


def prepare_dataset(recipe_name: str) -> None:
    name, size, train_config, *_ = RECIPES[recipe_name]
    entries = fetch_dataset(name)
    if name == "cats-dogs":
        train, test = ([e for e in entries if e.split == split] for split in ("train", "test"))
        train_count = 400 - 400 % train_config.batch_size
        Download(WORK_DIRECTORY / name).write_manifest(train[:train_count] + test[:100])
    options = {
        "image": {"resize": "bilinear", "validation": 0},
        "identity": {"scaling": "invert"},
    }[split_by := train_config.task_spec.split_by]
    preprocess_config = Preprocess(size=size, split_by=split_by, copies="ignore", **options)
    build_dataset(WORK_DIRECTORY / name, preprocess_config, get_dataset(recipe_name).directory)


def get_dataset(recipe_name: str) -> Dataset:
    return Dataset(WORK_DIRECTORY / f"{recipe_name}-images")


def load_split(recipe_name: str, split) -> tuple[np.ndarray, np.ndarray]:
    """For the peers: scaled channels-last images in memory, and their labels."""
    dataset = get_dataset(recipe_name)
    return scale_pixels(dataset.get_images(split)[:]), dataset.get_labels(split)


def scale_pixels(images: np.ndarray) -> np.ndarray:
    return images.astype(np.float32) / 255


def count_images_per_epoch(recipe_name: str) -> int:
    if recipe_name == "koch":
        return 2 * KOCH.pairs
    return get_dataset(recipe_name).count_images("train")


def load_koch_pairs(seed: int) -> list[np.ndarray]:
    """For the peers: the first images, second images and match flags of cnnlab's pairs."""
    from cnnlab.train.objectives.pairs import sample_pairs  # imports PyTorch

    dataset = get_dataset("koch")
    first, second, is_match = sample_pairs(group_superclasses(dataset, "train"), KOCH.pairs, seed).T
    images = dataset.get_images("train")
    inverted = [1 - scale_pixels(images[indices]) for indices in (first, second)]
    return [*inverted, is_match.astype(np.float32)]


def create_augmenter(recipe_name: str):
    """For the peers: maps (indices, seed, epoch) to scaled images with cnnlab's augmentation."""
    images, policy = get_dataset(recipe_name).get_images("train")[:], RECIPES[recipe_name].policy
    return lambda indices, seed, epoch: scale_pixels(policy(images[indices], indices, seed, epoch))

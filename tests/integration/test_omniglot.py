"""The real Omniglot: its splits, its official episodes, and a published baseline."""

import io
import zipfile

import numpy as np
import pytest
from PIL import Image

from cnnlab.compare.baselines.one_shot import compute_baseline_correctness
from cnnlab.core.config import Preprocess
from cnnlab.download.run import download_dataset
from cnnlab.preprocess.episodes import build_episode_sets, group_superclasses, sample_episodes
from cnnlab.preprocess.run import build_dataset
from support.imports import ROOT

pytestmark = pytest.mark.xdist_group("omniglot")

TEST_ALPHABETS = {
    *("Atlantean", "Ge_ez", "Glagolitic", "Gurmukhi", "Kannada", "Malayalam", "Manipuri"),
    *("Old_Church_Slavonic_(Cyrillic)", "Tengwar", "Tibetan"),
}


@pytest.fixture(scope="module")
def omniglot(shared_datasets, tmp_path_factory):
    directory = tmp_path_factory.mktemp("omniglot")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CNNLAB_MIRROR", str(shared_datasets))
        download_dataset(ROOT / "data/omniglot", directory / "cache", directory / "download")
    config = Preprocess(size=105, split_by="identity", copies="exact")  # which is faster
    return build_dataset(directory / "download", config, directory)


@pytest.fixture(scope="module")
def episode_sets(omniglot):
    return build_episode_sets(omniglot)


def get_alphabets(paths):
    return {path.split("/")[1] for path in paths}


def test_official_alphabets_are_only_in_the_test_split(omniglot):
    train, validation, test = map(omniglot.get_paths, ("train", "validation", "test"))
    assert get_alphabets(test) == TEST_ALPHABETS
    assert not TEST_ALPHABETS & get_alphabets(train + validation)
    assert (len(get_alphabets(train)), len(get_alphabets(validation))) == (30, 10)
    assert all(path.startswith("images_background/") for path in train)
    assert len(omniglot.inputs.classes) == 964 and len(group_superclasses(omniglot, "train")) == 30
    episodes = sample_episodes(omniglot, "validation", max_trial_count=320)
    assert episodes.episode_indices.shape == (16, 20, 2)


def test_official_episodes_match_the_archive_pixels(omniglot, episode_sets, shared_datasets):
    episode_indices, images = episode_sets["accuracy"].episode_indices, omniglot.get_images("test")
    assert episode_indices.shape == (20, 20, 2)
    with zipfile.ZipFile(shared_datasets / "omniglot/all_runs.zip") as archive:
        for number, indices in enumerate(episode_indices, 1):
            paths = archive.read(f"run{number:02}/class_labels.txt").decode().split()
            expected = [Image.open(io.BytesIO(archive.read(path))).convert("L") for path in paths]
            assert np.array_equal(images[indices[:, ::-1].ravel()][..., 0], expected)


def test_sampled_episodes_follow_the_official_protocol(omniglot, episode_sets):
    episode_paths = np.array(omniglot.get_paths("test"))[episode_sets["sampled"].episode_indices]
    assert episode_paths.shape == (500, 20, 2) and episode_sets["transfer"].way_count == 10
    assert get_alphabets(episode_paths.ravel()) == TEST_ALPHABETS
    for paths in episode_paths:
        support_drawers, query_drawers = ({path[-6:-4] for path in column} for column in paths.T)
        assert len(get_alphabets(paths.ravel())) == len(support_drawers) == len(query_drawers) == 1
        assert support_drawers != query_drawers


def test_modified_hausdorff_baseline_has_the_published_error_count(omniglot, episode_sets):
    correct = compute_baseline_correctness("hausdorff", omniglot, episode_sets["accuracy"], [0])
    assert (correct == 0).sum() == 155


def test_transfer_digits_have_the_same_polarity_as_the_characters(omniglot):
    assert omniglot.count_images("transfer") > 1900
    assert all(np.median(omniglot.get_images(split)[:50]) == 255 for split in ("test", "transfer"))

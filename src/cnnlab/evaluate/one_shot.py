"""The one-shot evaluator: episodes of unseen identities, and verification of their image pairs.

`scores` are logits shaped (episode, query, way). The correct way of query i is way i.
"""

from collections import defaultdict
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from scipy.special import comb, softmax
from sklearn.metrics import roc_curve

from cnnlab.core.arrays import write_array
from cnnlab.core.csv_io import write_csv
from cnnlab.evaluate.base import Evaluation, TrainedModels
from cnnlab.evaluate.ensembles import estimate_ensemble_accuracy
from cnnlab.metrics.tables import select_worst_errors
from cnnlab.models.ensemble import Ensemble
from cnnlab.models.model import Model
from cnnlab.models.scoring import compute_episode_losses, score_episodes
from cnnlab.plots.one_shot import draw_accuracy_by_way_count, draw_episode_errors, draw_roc
from cnnlab.preprocess.dataset import Dataset
from cnnlab.preprocess.episodes import (
    EpisodeKind,
    Episodes,
    build_episode_sets,
    compute_correctness,
    group_superclasses,
)
from cnnlab.stats.intervals import Estimate, estimate_accuracy

MAX_PLOTTED_ERRORS = 12
ROC_FALSE_ACCEPT_RATES = np.geomspace(1e-3, 1, 61)  # each seed's ROC is interpolated at these
WAY_CURVE_KINDS: tuple[EpisodeKind, ...] = ("sampled", "five_shot")
# Indices into the test split: the query, the predicted support and the correct support.
INDEX_COLUMNS = ["position", "predicted_position", "correct_position"]


def evaluate_one_shot(models: TrainedModels, output_directory: Path) -> Evaluation:
    dataset = models.dataset
    episode_sets = build_episode_sets(dataset)
    test_episodes, ensemble = episode_sets["accuracy"], Ensemble()
    prediction_tables, way_tables, roc_curves = [], [], []
    correctness: dict[str, list[np.ndarray]] = defaultdict(list)  # per metric, one array per seed
    for seed, model, fold_dataset in models:
        scores = score_episode_sets(model, fold_dataset, episode_sets)
        ensemble.add(torch.from_numpy(scores["accuracy"]).softmax(2))
        prediction_tables.append(
            build_prediction_table(seed, dataset, test_episodes, scores["accuracy"])
        )
        for kind, episodes in episode_sets.items():
            if kind != "accuracy":  # the caller computes that from the predictions
                correctness[kind].append(compute_correctness(scores[kind]))
            if kind in WAY_CURVE_KINDS:
                way_tables.append(
                    compute_accuracy_by_way_count(scores[kind]).assign(
                        seed=seed, shots=episodes.shot_count
                    )
                )
        genuine, impostor = extract_pair_scores(scores["sampled"])
        threshold = select_verification_threshold(*extract_pair_scores(scores["validation"]))
        correctness["verification"].append(np.mean([genuine >= threshold, impostor < threshold], 0))
        roc_curves.append(np.interp(ROC_FALSE_ACCEPT_RATES, *compute_roc(genuine, impostor)[:2]))

    predictions, way_table = pd.concat(prediction_tables, ignore_index=True), pd.concat(way_tables)
    write_csv(output_directory / "trials.csv", build_protocol_table(dataset, episode_sets))
    write_csv(output_directory / "ways.csv", way_table)
    for name, rows in correctness.items():
        write_array(output_directory / f"{name}.npy", np.array(rows, np.float16))
    draw_accuracy_by_way_count(output_directory / "ways.png", way_table)
    draw_roc(output_directory / "roc.png", ROC_FALSE_ACCEPT_RATES, np.array(roc_curves))
    write_error_plot(output_directory / "errors.png", predictions, dataset)

    correct_ways = np.tile(np.arange(test_episodes.way_count), len(test_episodes.episode_indices))
    return Evaluation(
        predictions.drop(columns=INDEX_COLUMNS),
        estimate_episode_metrics(correctness, episode_sets)
        | estimate_ensemble_accuracy([ensemble], correct_ways, test_episodes.cluster_ids),
        test_episodes,
    )


def score_episode_sets(
    model: Model, dataset: Dataset, episode_sets: dict[EpisodeKind, Episodes]
) -> dict[EpisodeKind, np.ndarray]:
    """Each split is embedded once, for all of its episode sets."""
    scores: dict[EpisodeKind, np.ndarray] = {}
    for split in {episodes.split for episodes in episode_sets.values()}:
        indices_by_kind = {
            kind: episodes.episode_indices
            for kind, episodes in episode_sets.items()
            if episodes.split == split
        }
        split_scores = score_episodes(model, dataset.get_images(split), *indices_by_kind.values())
        scores.update(zip(indices_by_kind, split_scores, strict=True))
    return scores


def estimate_episode_metrics(
    correctness: dict[str, list[np.ndarray]], episode_sets: dict[EpisodeKind, Episodes]
) -> dict[str, Estimate]:
    cluster_ids = {str(kind): episodes.cluster_ids for kind, episodes in episode_sets.items()}
    cluster_ids["verification"] = cluster_ids["sampled"]
    return {
        name: estimate_accuracy(np.array(correctness[name]), cluster_ids[name])
        for name in sorted(correctness)
    }


def build_prediction_table(
    seed: int, dataset: Dataset, episodes: Episodes, scores: np.ndarray
) -> pd.DataFrame:
    """One row per query. The column `run` is the episode number, from 1."""
    support_indices = episodes.episode_indices[..., 0]
    query_indices = episodes.episode_indices[..., -1].ravel()
    predicted_indices = np.take_along_axis(support_indices, scores.argmax(2), 1).ravel()
    labels = np.array(dataset.label_names)[dataset.get_labels("test")]
    return pd.DataFrame(
        {
            "seed": seed,
            "run": np.arange(len(query_indices)) // episodes.way_count + 1,
            "path": np.array(dataset.get_paths("test"))[query_indices],
            "label": labels[query_indices],
            "predicted": labels[predicted_indices],
            "confidence": softmax(scores, 2).max(2).ravel(),
            "loss": compute_episode_losses(scores),
            "position": query_indices,
            "predicted_position": predicted_indices,
            "correct_position": support_indices.ravel(),
        }
    )


def build_protocol_table(
    dataset: Dataset, episode_sets: dict[EpisodeKind, Episodes]
) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "measure": kind,
            "split": episodes.split,
            "ways": episodes.way_count,
            "shots": episodes.shot_count,
            "trials": len(episodes.identities),
            "identities": len(set(episodes.identities)),
            "families": len(group_superclasses(dataset, episodes.split, episodes.shot_count + 1)),
        }
        for kind, episodes in episode_sets.items()
    )


def write_error_plot(path: Path, predictions: pd.DataFrame, dataset: Dataset) -> None:
    errors = select_worst_errors(predictions, MAX_PLOTTED_ERRORS)
    image_triplets = dataset.get_images("test")[errors[INDEX_COLUMNS].to_numpy()]
    draw_episode_errors(path, image_triplets, errors["confidence"].tolist())


def extract_pair_scores(scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each query, the score of its genuine pair and of one impostor pair in its episode."""
    return scores.diagonal(0, 1, 2).ravel(), np.roll(scores, 1, 2).diagonal(0, 1, 2).ravel()


def compute_roc(
    genuine: np.ndarray, impostor: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the false accept rates, the true accept rates and their thresholds."""
    return roc_curve(np.repeat([1, 0], len(genuine)), np.concatenate([genuine, impostor]))


def select_verification_threshold(genuine: np.ndarray, impostor: np.ndarray) -> float:
    """The threshold with the highest verification accuracy."""
    false_accept_rates, true_accept_rates, thresholds = compute_roc(genuine, impostor)
    return thresholds[(true_accept_rates - false_accept_rates).argmax()]


def compute_accuracy_by_way_count(scores: np.ndarray) -> pd.DataFrame:
    """For each way count from 2, the exact mean accuracy over all subsets of an episode's ways."""
    max_way_count = scores.shape[1]
    order = np.argsort(-scores, axis=2, kind="stable")
    correct_ranks = np.nonzero(order == np.arange(max_way_count)[:, None])[2]
    lower_ranked_counts = max_way_count - 1 - correct_ranks
    way_counts = np.arange(2, max_way_count + 1)
    # A query is correct in a subset whose other ways all rank below the correct way.
    correct_subset_counts = comb(lower_ranked_counts[:, None], way_counts - 1)
    accuracies = correct_subset_counts / comb(max_way_count - 1, way_counts - 1)
    return pd.DataFrame({"ways": way_counts, "accuracy": accuracies.mean(0)})

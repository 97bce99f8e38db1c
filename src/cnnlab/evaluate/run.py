"""The evaluate stage: score every model on the test split, and write metrics, tables and plots."""

from collections.abc import Callable
from pathlib import Path
from pkgutil import resolve_name

from cnnlab.core.csv_io import write_csv
from cnnlab.core.experiment import Experiment
from cnnlab.core.files import read_json, write_json
from cnnlab.core.integrity import write_checksums
from cnnlab.core.stage_settings import raise_stale_output, write_settings
from cnnlab.core.timings import add_timings
from cnnlab.evaluate.base import Evaluator, TrainedModels
from cnnlab.evaluate.history import write_history_outputs
from cnnlab.evaluate.profiling import build_layer_table, measure_latency_ms
from cnnlab.models.device import configure_process, count_cores, select_device
from cnnlab.preprocess.dataset import Dataset
from cnnlab.preprocess.inventory import Inventory
from cnnlab.results.outcome import Outcome
from cnnlab.results.tables import pivot_by_seed
from cnnlab.stats.intervals import estimate_accuracy, estimate_loss
from cnnlab.train.causes import CAUSES_FILE, Causes, compute_model_digests, compute_package_digests
from cnnlab.train.record import compute_result_id, get_seed_records


def run_evaluate(experiment: Experiment, log: Callable[[str], None] = print) -> None:
    configure_process(count_cores())
    config, output_directory = experiment.config, experiment.get_output_directory("evaluate")
    dataset = Dataset(experiment.get_output_directory("preprocess"))
    records, result_id = get_seed_records(experiment), compute_result_id(experiment)
    causes = read_causes(experiment, dataset)
    models = TrainedModels(records, dataset, select_device(), config.shares_features)

    evaluate_task: Evaluator = resolve_name(config.train.task_spec.evaluator)
    predictions, extra_metrics, episodes = evaluate_task(models, output_directory)
    write_csv(output_directory / "predictions.csv", predictions)
    profile_models(models, output_directory, result_id)
    write_history_outputs(experiment, records)

    correct = pivot_by_seed(predictions, "accuracy")
    cluster_ids = episodes.cluster_ids if episodes else dataset.get_cluster_ids("test")
    design = cluster_ids, config.preprocess.folds > 1
    metrics = {
        "accuracy": estimate_accuracy(correct, *design),
        "loss": estimate_loss(pivot_by_seed(predictions, "loss"), *design),
    } | extra_metrics
    rounded_metrics = {name: estimate.to_rounded_dict() for name, estimate in metrics.items()}
    write_json(experiment.metrics_file, rounded_metrics)
    outcome = Outcome.from_correctness(
        list(records),
        correct,
        cluster_ids,
        settings=config.to_stored_dict(),
        result=result_id,
        test_digest=dataset.metadata.test_digest,
        ways=episodes.way_count if episodes else 0,
        causes=causes,
        data=Inventory.model_validate(read_json(dataset.directory / "inventory.json")),
    )
    write_json(experiment.outcome_file, outcome.to_stored_dict())
    write_settings(experiment, "evaluate")
    write_checksums(output_directory, experiment.metrics_file)
    log(f"Test accuracy {metrics['accuracy'].mean:.2%}")


def read_causes(experiment: Experiment, dataset: Dataset) -> Causes:
    """The causes that training recorded, with the code of this stage."""
    path = experiment.get_output_directory("train") / CAUSES_FILE
    causes = Causes.model_validate(read_json(path))
    if causes.dataset != dataset.metadata.digest:
        raise_stale_output(experiment, "train", "other images, labels or splits")
    if causes.model_files != compute_model_digests(causes.model_files, Path()):
        raise_stale_output(experiment, "train", f"another {experiment.config.train.model}")
    return causes.model_copy(update={"code": causes.code | compute_package_digests(["evaluate"])})


def profile_models(models: TrainedModels, output_directory: Path, result_id: str) -> None:
    image = models.dataset.get_images("test")[0]
    latencies = [measure_latency_ms(models.load_model(seed), image) for seed in models.records]
    add_timings(result_id, latency_ms=latencies)
    first_model = models.load_model(min(models.records))
    write_csv(output_directory / "layers.csv", build_layer_table(first_model, image))

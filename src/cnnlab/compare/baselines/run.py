"""Run the baselines that a study names. The results are cached, since an SVM takes minutes."""

from pkgutil import resolve_name
from typing import NamedTuple

from cnnlab import PACKAGE
from cnnlab.compare.baselines.registry import BASELINES, CLASSICAL_BASELINES
from cnnlab.compare.baselines.result import BaselineResult
from cnnlab.compare.claims import load_claims, split_arm
from cnnlab.core.code_digest import compute_code_digest
from cnnlab.core.files import compute_digest, read_json, write_json
from cnnlab.core.paths import get_state_directory
from cnnlab.core.schema import parse_schema
from cnnlab.core.study import Study
from cnnlab.core.versions import get_library_version, get_library_versions
from cnnlab.metrics.registry import METRICS
from cnnlab.preprocess.episodes import EpisodeKind
from cnnlab.results.experiment_result import ExperimentResult

CODE_PACKAGES = ("core", "preprocess", "models", "compare/baselines")
EXTRA_LIBRARIES = ("scikit-learn", "scipy")


class BaselineKey(NamedTuple):
    experiment_name: str  # within its study; it supplies the dataset and the seeds
    baseline_name: str
    episode_kind: EpisodeKind | None = None  # None for the test set


type BaselineResults = dict[BaselineKey, BaselineResult]


def run_baselines(study: Study) -> BaselineResults:
    if not (keys := list_baseline_keys(study)):
        return {}
    implementation_digest = compute_digest(
        compute_code_digest(PACKAGE / name for name in CODE_PACKAGES),
        get_library_versions(),
        [get_library_version(library) for library in EXTRA_LIBRARIES],
    )
    return {key: _run_cached_baseline(study, key, implementation_digest) for key in keys}


def list_baseline_keys(study: Study) -> list[BaselineKey]:
    keys = list_field_keys(study)
    for claim in load_claims(study).values():
        for check in [*claim.checks, *claim.list_variants()]:
            keys += [
                BaselineKey(experiment_name, baseline_name, METRICS[check.measure].episode_kind)
                for experiment_name, baseline_name in map(split_arm, check.arms)
                if baseline_name
            ]
    return list(dict.fromkeys(keys))


def list_field_keys(study: Study) -> list[BaselineKey]:
    """The classical baselines train on the input of the first experiment in `field`."""
    return [
        BaselineKey(experiment_key.partition("/")[2], baseline_name)
        for experiment_key in study.header.field[:1]
        for baseline_name in CLASSICAL_BASELINES
    ]


def _run_cached_baseline(
    study: Study, key: BaselineKey, implementation_digest: str
) -> BaselineResult:
    spec = BASELINES[key.baseline_name]
    result = ExperimentResult(study.experiments[f"{study.name}/{key.experiment_name}"])
    episodes = result.get_episodes(key.episode_kind or "accuracy") if spec.uses_episodes else None
    cache_key = compute_digest(
        implementation_digest,
        key.baseline_name,
        result.dataset.metadata.digest,
        [episodes.split, episodes.episode_indices.tolist()] if episodes else None,
        result.seeds if spec.is_seeded else None,
    )
    path = get_state_directory() / "baselines" / f"{cache_key}.json"
    if not path.exists():
        run_baseline = resolve_name(spec.runner)
        baseline_result = run_baseline(key.baseline_name, result.dataset, episodes, result.seeds)
        write_json(path, baseline_result.model_dump())
    return parse_schema(BaselineResult, read_json(path), path)

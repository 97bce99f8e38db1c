"""A study's compare stage: run its baselines, and evaluate its claims."""

from dataclasses import dataclass

from cnnlab.compare.baselines.run import BaselineResults, run_baselines
from cnnlab.compare.claims import load_claims
from cnnlab.compare.forest import Forest, estimate_forest
from cnnlab.compare.run import store_result
from cnnlab.compare.verdicts import ClaimResult, evaluate_claim, write_claim_results
from cnnlab.core.study import Study
from cnnlab.results.experiment_result import ExperimentResult


@dataclass(frozen=True)
class StudyComparison:
    study: Study
    results: dict[str, ExperimentResult]  # by name within the study
    baselines: BaselineResults
    forest: Forest
    claim_results: dict[str, ClaimResult]  # by STUDY.CLAIM


def run_study_compare(study: Study) -> StudyComparison:
    baselines = run_baselines(study)
    results = {
        key.partition("/")[2]: ExperimentResult(experiment)
        for key, experiment in study.experiments.items()
    }
    for result in results.values():
        store_result(result)
    forest = estimate_forest(results)
    claim_results = {
        key: evaluate_claim(claim, results, baselines, forest)
        for key, claim in load_claims(study).items()
    }
    write_claim_results(study.name, claim_results)
    return StudyComparison(study, results, baselines, forest, claim_results)

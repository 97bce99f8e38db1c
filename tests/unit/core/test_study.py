import shutil

import pytest

from cnnlab.compare.claims import load_claims
from cnnlab.core.errors import UserError
from cnnlab.core.schema import parse_schema
from cnnlab.core.study import StudyFile, load_study
from support.imports import ROOT


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("size: 32}", "size: 28}", "lenet/lenet5: preprocess.size is 28"),
        ("input: lenet/32px", "input: lenet/33px", "Did you mean 'lenet/32px'"),
        ("lenet/mlp-adam:", "lenet/mlp.adam:", "a name like lenet/NAME"),
        ("of: mlp-adam,", "of: mlp-adm,", "Did you mean 'mlp-adam'"),
        ("watch: [test]", "watch: []", "lenet5 needs test in train.watch"),
        ("epoch: 1,", "epoch: 99,", "lenet5 needs train.epochs of 99 or more"),
        (", tolerance: 4", "", "exactly one of tolerance, above and below"),
    ],
)
def test_invalid_study_error_names_the_cause(working_directory, old, new, message):
    shutil.copytree(ROOT / "studies", working_directory / "studies")
    path = working_directory / "studies/lenet.yaml"
    path.write_text(path.read_text().replace(old, new))
    with pytest.raises(UserError, match=message):
        load_claims(load_study("lenet"))


def parse_study(field=(), **candidate_keys):
    baseline = {"study": "toy", "input": "toy/images", "augment": {}, "train": {}}
    study = {
        "studies": {"toy": {"title": "Toy", "data": {}, "field": list(field)}},
        "inputs": {"toy/images": {"study": "toy", "preprocess": {}}},
        "experiments": {"toy/baseline": baseline, "toy/candidate": baseline | candidate_keys},
    }
    return parse_schema(StudyFile, study, "toy.yaml")


def test_valid_references_are_accepted():
    study = parse_study(field=["toy/candidate"], against="toy/baseline", forest="Heading")
    assert study.experiments["toy/candidate"].against == "toy/baseline"


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"field": ["toy/candidate"], "train": {"loss": "triplet"}}, "not a classification"),
        ({"field": ["toy/candidat"]}, "Did you mean 'toy/candidate'"),
        ({"against": "toy/baselin"}, "Did you mean 'toy/baseline'"),
        ({"forest": "Heading"}, "`against` must name"),
        ({"forest": "Heading", "against": "toy/baseline", "train": {"seeds": [9]}}, "same seeds"),
    ],
)
def test_invalid_reference_is_rejected(keys, message):
    with pytest.raises(UserError, match=message):
        parse_study(**keys)

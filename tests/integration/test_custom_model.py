"""A custom model in the DVC pipeline."""

from support.projects import list_stages_run

EXAMPLE_MODEL = "models/example.py"


def test_example_model_trains_and_an_edit_invalidates_the_train_stage(project):
    project.edit_file("params.yaml", "model: lenet5 ", f"model: {EXAMPLE_MODEL} ")
    project.edit_file("params.yaml", "lr: 0.001", "lr: 0.01")
    assert list_stages_run(project.run("dvc repro")) == ["train", "evaluate", "compare"]
    metrics = project.read_json("metrics/evaluate.json")
    assert metrics["accuracy"]["mean"] > 0.85 and metrics["ensemble_vote"]["mean"] > 0.85
    assert list(project.root.glob(f".cnnlab/mlruns/**/model/code/{EXAMPLE_MODEL}"))
    project.edit_file(EXAMPLE_MODEL, "ReLU", "ELU")
    assert "models" in project.run("dvc status train")

from cnnlab.core.config import Preprocess, Train
from cnnlab.models.model import Model
from cnnlab.preprocess.run import build_dataset
from cnnlab.train.job import Job
from cnnlab.train.loop import train_model


def test_balancing_raises_the_recall_of_a_rare_class(downloaded, tmp_path):
    preprocess_config = Preprocess(size=12, test=0.6, keep={"8": 0.05})
    dataset = build_dataset(downloaded, preprocess_config, tmp_path / "dataset")
    rare_images = dataset.get_images("test")[dataset.get_labels("test") == 8]

    def measure_recall(balance):
        job = Job(dataset, Train(model="mlp", epochs=3), balance=balance)
        train_model(job, 0, tmp_path / balance)
        model = Model.load(tmp_path / balance / "model.safetensors")
        return (model.compute_logits(rare_images).argmax(1) == 8).float().mean()

    assert min(measure_recall("copies"), measure_recall("weights")) > measure_recall("none") + 0.2

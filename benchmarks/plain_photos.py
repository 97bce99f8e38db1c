"""The reference scripts against which `benchmarks.photos` times cnnlab."""

import sys
from pathlib import Path

import numpy as np
from PIL import Image


def preprocess_images(directory, output_file):
    paths = sorted(Path(directory).rglob("*.jpg"))
    images = np.lib.format.open_memmap(output_file, "w+", np.uint8, (len(paths), 224, 224, 3))
    for index, path in enumerate(paths):
        images[index] = Image.open(path).convert("RGB").resize((224, 224))


def predict_labels(directory, model_file):
    """Uses cnnlab's network and resizing, so that the predictions must be equal."""
    import torch
    from torchvision.datasets import ImageFolder

    from cnnlab.models.model import Model
    from cnnlab.preprocess.resize import resize_to_square

    model = Model.load(Path(model_file))

    def transform_image(image):
        square = resize_to_square(np.asarray(image), model.inputs.size, "smooth", "stretch")
        return torch.from_numpy(square).permute(2, 0, 1) / 255

    dataset = ImageFolder(directory, transform_image)
    # Python's default start method would pickle the transform, and import PyTorch again.
    loader = torch.utils.data.DataLoader(
        dataset, 64, num_workers=torch.get_num_threads(), multiprocessing_context="fork"
    )
    with torch.no_grad():
        predictions = torch.cat([model.network(images).argmax(1) for images, _ in loader])
    for (path, _), class_index in zip(dataset.samples, predictions, strict=True):
        print(f"{path},{model.inputs.classes[class_index]}")


if __name__ == "__main__":
    {"preprocess": preprocess_images, "predict": predict_labels}[sys.argv[1]](*sys.argv[2:])

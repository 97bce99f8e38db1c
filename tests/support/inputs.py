"""Model inputs without a dataset."""

from cnnlab.preprocess.dataset import Inputs


def create_inputs(size, channels=1, classes="0123456789"):
    scaling = {"offset": [1.0, 2.0, 3.0][:channels], "divisor": [255.0] * channels}
    return Inputs(classes=list(classes), channels=channels, size=size, resize="bilinear", **scaling)

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional as F

from cnnlab.core.config import Train
from cnnlab.evaluate.gradcam import compute_grad_cam
from cnnlab.models.model import Model
from support.inputs import create_inputs

INPUTS = create_inputs(16, 3, ["red", "green"]).model_copy(update={"offset": [0.0] * 3})


def test_heatmap_covers_only_the_evidence_for_the_predicted_class():
    network = nn.Sequential(
        nn.AvgPool2d(4), nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(3, 2, bias=False)
    )
    network[3].weight.data = torch.eye(2, 3)
    image = np.zeros((16, 16, 3), np.uint8)
    image[:4, 12:, 0], image[12:, :4, 1] = 255, 100
    heatmap = compute_grad_cam(Model(network, INPUTS, Train()), image)
    assert heatmap[0, 15] == 1 and not heatmap[8:].any()


def test_model_without_feature_maps_has_no_heatmap():
    model = Model.create(INPUTS, Train(model="mlp"), torch.device("cpu"))
    assert compute_grad_cam(model, np.zeros((16, 16, 3), np.uint8)) is None


class Permute(nn.Module):
    def __init__(self, *axes):
        super().__init__()
        self.axes = axes

    def forward(self, tensor):
        return tensor.permute(self.axes)


class TokenPooling(nn.Module):
    """Prepends bright prefix tokens, and averages the patch tokens into the first of them."""

    def __init__(self, prefix_count):
        super().__init__()
        self.num_prefix_tokens = prefix_count
        self.value, self.attention, self.final = create_projection(3), nn.Softmax(-1), nn.Identity()

    def forward(self, patches):
        tokens = torch.cat([torch.full((1, self.num_prefix_tokens, 3), 9.0), patches], 1)
        values = self.value(tokens)
        attention = self.attention(0 * tokens @ tokens.mT[:, None])
        return self.final((attention @ values)[0])[:, 0]


def create_projection(out_features):
    """Class 0 is the red channel, and class 1 the green channel."""
    layer = nn.Linear(3, out_features, bias=False)
    layer.weight.data = torch.eye(out_features, 3)
    return layer


def create_layout_layers(layout):
    """Layers from (1, 3, 4, 4) maps to their mean color, through activations in `layout`."""
    pooling = [nn.AdaptiveAvgPool1d(1), nn.Flatten()]
    to_tokens = [nn.Flatten(2), Permute(0, 2, 1)]
    return {
        "channels last": [
            *(Permute(0, 2, 3, 1), create_projection(3), nn.Flatten(1, 2), Permute(0, 2, 1)),
            *pooling,
        ],
        "tokens": [*to_tokens, create_projection(3), Permute(0, 2, 1), *pooling],
        "class token": [*to_tokens, TokenPooling(1)],
        "register tokens": [*to_tokens, TokenPooling(9)],  # 25 tokens, which is a square too
    }[layout]


@pytest.mark.parametrize("layout", ["channels last", "tokens", "class token", "register tokens"])
def test_heatmap_is_exact_in_every_layout(layout):
    # The patches are not a layer's output, so that only the activations in `layout` are recorded.
    network = nn.Sequential(*create_layout_layers(layout), create_projection(2))
    network.register_forward_pre_hook(lambda _, inputs: F.avg_pool2d(inputs[0], 4))
    image = np.zeros((16, 16, 3), np.uint8)
    image[:4, 8:12, 0], image[12:, :4, 1] = 255, 100
    expected = torch.zeros(1, 1, 4, 4)
    expected[0, 0, 0, 2] = 1
    expected = F.interpolate(expected, 16, mode="bilinear")[0, 0]
    heatmap = compute_grad_cam(Model(network, INPUTS, Train()), image)
    np.testing.assert_allclose(heatmap, expected / expected.max(), atol=1e-6)


def test_heatmap_omits_tokens_that_get_no_attention():
    attention = nn.Linear(16, 1, bias=False)
    attention.weight.data = torch.eye(16)[[2]]
    to_tokens = [nn.AvgPool2d(4), nn.Flatten(2), Permute(0, 2, 1), create_projection(2)]
    network = nn.Sequential(*to_tokens, Permute(0, 2, 1), attention, nn.Flatten())
    image = np.full((16, 16, 3), (255, 0, 0), np.uint8)
    heatmap = compute_grad_cam(Model(network, INPUTS, Train()), image)
    assert heatmap[0, 9] == 1 and not heatmap[6:].any() and not heatmap[:, :6].any()


def test_flattened_channels_are_not_mistaken_for_tokens():
    convolution = nn.Conv2d(3, 4, 4, stride=4, bias=False)
    convolution.weight.data = torch.eye(4, 3)[..., None, None].repeat(1, 1, 4, 4)
    pooling, head = nn.Linear(16, 1, bias=False), nn.Linear(4, 2, bias=False)
    pooling.weight.data, head.weight.data = torch.ones(1, 16), torch.eye(2, 4)
    network = nn.Sequential(convolution, nn.Flatten(2), pooling, nn.Flatten(), head)
    image = np.zeros((16, 16, 3), np.uint8)
    image[12:, 12:, 0] = 255
    heatmap = compute_grad_cam(Model(network, INPUTS, Train()), image)
    assert heatmap[15, 15] == 1 and not heatmap[:8].any()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("test_vit", {}),
        ("test_vit", {"reg_tokens": 4}),
        ("test_vit", {"global_pool": "avg"}),
        ("test_vit", {"global_pool": "map"}),
        ("deit_tiny_distilled_patch16_224", {"depth": 2}),
        ("swin_tiny_patch4_window7_224", {"embed_dim": 24, "depths": (1, 1, 1, 1)}),
        ("levit_128s", {"depth": (1, 1, 1)}),
        ("cait_xxs24_224", {"depth": 1}),
        ("test_mambaout", {}),
        ("test_convnext", {}),
    ],
    ids=str,
)
def test_heatmap_of_a_timm_model_peaks_on_the_object(name, arguments):
    """Class 0 is the direction in which the object moves the features of an untrained network."""
    import timm

    torch.manual_seed(0)
    body = timm.create_model(name, num_classes=0, **arguments).eval()
    for key, parameter in body.named_parameters():
        if key.endswith("attention_biases"):  # untrained, LeViT would downsample by a global mean
            parameter.data[:, 0] = 20
    size = body.pretrained_cfg["input_size"][-1]
    images = np.full((2, size, size, 3), 128, np.uint8)
    images[0, : size // 3, -size // 3 :] = 255, 0, 0
    inputs = create_inputs(size, 3, "ab").model_copy(update={"offset": [128.0] * 3})
    head = nn.Linear(body.head_hidden_size, 2)
    model = Model(nn.Sequential(body, head), inputs, Train())
    with_object, without_object = model.compute_outputs(images, body)
    head.weight.data = torch.stack([with_object - without_object, without_object - with_object])
    head.bias.data = -head.weight.data @ without_object
    heatmap = compute_grad_cam(model, images[0])
    row, column = np.unravel_index(heatmap.argmax(), heatmap.shape)
    assert heatmap.max() == 1 and row < size / 2 < column

"""Replace convolution-pool-ReLU blocks and large linear layers by faster CPU implementations."""

from collections import OrderedDict

from torch import Tensor, nn
from torch.nn import functional as F

from cnnlab.models.layers import list_layers
from cnnlab.train.acceleration.fourier import FourierConvolution

MIN_FILTER_ROW_SIZE = 64  # in_channels * kernel width; a shorter loop is mostly overhead
MIN_FOURIER_FILTER_SIZE = 2000  # weights per filter
MIN_WIDE_LINEAR_SIZE = 2**22  # weights per layer


def rewrite_convolutions(network: nn.Sequential) -> nn.Sequential:
    """A network that computes the same function, and shares the parameters of `network`."""
    blocks: OrderedDict[str, nn.Module] = OrderedDict()
    needs_input_grad = False
    for name, block in network.named_children():
        match list_layers(block):
            case [
                nn.Conv2d(stride=(1, 1), padding=(0, 0), dilation=(1, 1), groups=1) as convolution,
                nn.MaxPool2d(kernel_size=2, stride=2, padding=0, dilation=1, ceil_mode=False),
                nn.ReLU(),
                *remaining_layers,
            ] if is_rewritable(convolution, needs_input_grad):
                blocks[name] = nn.Sequential(fuse_convolution(convolution), *remaining_layers)
            case [nn.Flatten() as flatten, nn.Linear() as linear, *remaining_layers] if (
                linear.weight.numel() >= MIN_WIDE_LINEAR_SIZE
            ):
                blocks[name] = nn.Sequential(flatten, WideLinear(linear), *remaining_layers)
            case _:
                blocks[name] = block
        needs_input_grad = needs_input_grad or bool(list(block.parameters()))
    return nn.Sequential(blocks)


def is_rewritable(convolution: nn.Conv2d, needs_input_grad: bool) -> bool:
    """The kernel for narrow filters reads packed columns, and computes no input gradient."""
    height, width = convolution.kernel_size
    is_supported = height == width and convolution.bias is not None
    return is_supported and not (needs_input_grad and has_narrow_filters(convolution))


def has_narrow_filters(convolution: nn.Conv2d) -> bool:
    return convolution.in_channels * convolution.kernel_size[1] < MIN_FILTER_ROW_SIZE


def fuse_convolution(convolution: nn.Conv2d) -> nn.Module:
    """A module that computes `convolution`, a 2 x 2 max pool and a ReLU."""
    if convolution.weight[0].numel() >= MIN_FOURIER_FILTER_SIZE:
        return FourierConvolution(convolution)
    from cnnlab.train.acceleration.pooled import PooledConvolution  # Numba is slow to import

    return PooledConvolution(convolution, packs_columns=has_narrow_filters(convolution))


class WideLinear(nn.Module):
    """A linear layer as a 1 x 1 convolution, which can use wider SIMD instructions than BLAS does.

    The weights are its input and the batch is its filters, because only filters are repacked.
    """

    def __init__(self, linear: nn.Linear) -> None:
        super().__init__()
        self.linear = linear

    def forward(self, features: Tensor) -> Tensor:
        weights, bias = self.linear.weight, self.linear.bias
        weight_image = weights.view(1, len(weights), 1, -1).permute(0, 3, 1, 2)
        outputs = F.conv2d(weight_image, features[:, :, None, None])[0, :, :, 0].contiguous()
        return outputs if bias is None else outputs + bias

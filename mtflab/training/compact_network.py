"""The `compact` network: a small pyramid of contrast-normalised filters, pooled by learned weights."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from mtflab.estimation.patches import CONDITION_COUNT
from mtflab.training.formats import COMPACT_FORMAT, COMPACT_FRACTIONS
from mtflab.training.network import Network, head_blocks, reading_layer, readings

_FILTER_PX, _FILTER_STRIDE = 8, 4
_LEAST_VARIANCE = 1e-5
_POOLS, _POOL_FEATURES, _HEAD_WIDTH = 8, 24, 128
_LEVELS = ((48, 3), (96, 1), (128, 1))  # width and kernel


def _whitening_basis() -> Tensor:
    """Cosine filters without the constant one, each scaled up by as much as scenes fall off."""
    order = torch.arange(_FILTER_PX, dtype=torch.float32)
    cosines = torch.cos(math.pi * order[:, None] * (order + 0.5) / _FILTER_PX)
    cosines = functional.normalize(cosines, dim=1)
    gains = torch.hypot(order[:, None], order).clamp(max=4.5).flatten() ** 1.3 / 4
    return (torch.kron(cosines, cosines) * gains[:, None])[1:]


class _Filters(nn.Module):
    """Linear filters divided by their local energy, so that an edge looks the same at any contrast."""

    basis: Tensor

    def __init__(self, count: int) -> None:
        super().__init__()
        basis = _whitening_basis()
        self.register_buffer("basis", basis, persistent=False)
        self.coefficients = nn.Parameter(torch.randn(count, len(basis)) / 8)
        self.context = nn.Linear(2, count)

    def forward(self, image: Tensor, halved: Tensor) -> Tensor:
        level = functional.avg_pool2d(halved, _FILTER_PX // 2, _FILTER_STRIDE // 2)
        # Faint detail on a bright ground is lost in 16 bits.
        with torch.autocast(image.device.type, enabled=False):
            kernels = (self.coefficients @ self.basis).reshape(-1, 1, _FILTER_PX, _FILTER_PX)
            if torch.onnx.is_in_onnx_export():
                constant = torch.tensor(kernels.tolist())
                return self._by_convolutions(functional.conv2d(image, constant, stride=_FILTER_STRIDE), level)
            # As a convolution over many channels, and with those last, PyTorch trains this far faster.
            blocks, kernels = (functional.pixel_unshuffle(x, _FILTER_STRIDE) for x in (image, kernels))
            responses = functional.conv2d(blocks.contiguous(memory_format=torch.channels_last), kernels)
        responses, level = (x.permute(0, 2, 3, 1) for x in (responses, level))
        contrast = torch.linalg.vector_norm(responses.detach(), dim=3, keepdim=True)
        context = self.context(torch.cat(_logarithms(contrast, level), 3))
        normalised = functional.layer_norm(responses.to(context.dtype), (len(kernels),), eps=_LEAST_VARIANCE)
        return (normalised + context).abs().sub_(0.8).permute(0, 3, 1, 2)

    def _by_convolutions(self, responses: Tensor, level: Tensor) -> Tensor:
        """The rest of `forward`, in the few operators that OpenCV 4 reads too."""
        count = self.context.out_features
        mean = torch.full((1, count, 1, 1), 1 / count)
        contrast = functional.conv2d(responses * responses, mean * count).sqrt()
        logarithms = torch.cat(_logarithms(contrast, level), 1)
        context = functional.conv2d(logarithms, self.context.weight[..., None, None], self.context.bias)
        centred = responses - functional.conv2d(responses, mean)
        sd = (functional.conv2d(centred * centred, mean) + _LEAST_VARIANCE).sqrt()
        return (centred / sd + context).abs() - 0.8


def _logarithms(contrast: Tensor, level: Tensor) -> list[Tensor]:
    """What normalising takes away, scaled to about ±1."""
    return [(contrast + 0.01).log() * 0.4 + 0.4, (level.relu() + 0.02).log() * 0.5]


class _Level(nn.Module):
    """Halves the resolution, adds the filters of the next coarser image, and refines the sum."""

    def __init__(self, inputs: int, width: int, kernel: int) -> None:
        super().__init__()
        self.reduce = nn.Conv2d(inputs, width, 3, stride=2)
        self.filters = _Filters(32)
        self.mix = nn.Conv2d(32, width, 1, bias=False)
        self.gain, self.offset = nn.Linear(CONDITION_COUNT, width), nn.Linear(CONDITION_COUNT, width)
        self.refine = nn.Sequential(
            nn.Conv2d(width, width, kernel, padding=kernel // 2), nn.ReLU(), nn.Conv2d(width, width, 1)
        )
        for parameter in (*self.gain.parameters(), *self.offset.parameters()):
            nn.init.zeros_(parameter)

    def forward(self, finer: Tensor, image: Tensor, halved: Tensor, conditions: Tensor) -> Tensor:
        gain, offset = (
            layer(conditions).reshape(-1, layer.out_features, 1, 1) for layer in (self.gain, self.offset)
        )
        features = ((self.reduce(finer) + self.mix(self.filters(image, halved))) * (1 + gain) + offset).relu()
        return features + self.refine(features)


class _WeightedSums(nn.Module):
    """Sums features over a patch, under weights that say how much each place tells about the lens."""

    def __init__(self, width: int, pools: int) -> None:
        super().__init__()
        self.features = nn.Conv2d(width, pools * _POOL_FEATURES, 1)
        self.scores = nn.Conv2d(width, pools, 1)

    def forward(self, places: Tensor) -> tuple[Tensor, Tensor]:
        weights = (10 * torch.tanh(self.scores(places).float() * 0.1)).exp()
        pools, count = self.scores.out_channels, int(places.shape[2] * places.shape[3])
        features = self.features(places).reshape(-1, pools, _POOL_FEATURES, count)
        sums = (features * weights.reshape(-1, pools, 1, count)).mean(3)
        return sums.flatten(1), weights.mean((2, 3))


class _Trunk(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        widths = [32, *(width for width, _ in _LEVELS)]
        self.filters = _Filters(32)
        self.levels = nn.ModuleList(
            _Level(inputs, *level) for inputs, level in zip(widths, _LEVELS, strict=False)
        )
        self.near, self.wide = (_WeightedSums(width, _POOLS // 2) for width in widths[-2:])

    def forward(self, patches: Tensor, conditions: Tensor) -> Tensor:
        pyramid = [patches]
        for _ in range(len(self.levels) + 1):
            pyramid.append(functional.avg_pool2d(pyramid[-1], 2))
        maps = [self.filters(*pyramid[:2])]
        for depth, level in enumerate(self.levels, 1):
            maps.append(level(maps[-1], *pyramid[depth : depth + 2], conditions))
        sums, weights = zip(self.near(maps[-2]), self.wide(maps[-1]), strict=True)
        return torch.cat([*sums, *weights, conditions[:, :1] * 0 + 1], 1)


class _Head(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.first = nn.Linear(_POOLS * (_POOL_FEATURES + 1) + 1, _HEAD_WIDTH)
        self.blocks, self.output = head_blocks(_HEAD_WIDTH, 2), reading_layer(_HEAD_WIDTH, 2)

    def forward(self, evidence: Tensor) -> tuple[Tensor, Tensor]:
        ends = _POOLS * _POOL_FEATURES
        sums, weights, count = evidence[:, :ends], evidence[:, ends:-1], evidence[:, -1:]
        means = sums.reshape(-1, _POOLS, _POOL_FEATURES) / weights.reshape(-1, _POOLS, 1)
        hidden = self.first(torch.cat([means.flatten(1), (weights / count).log() * 0.3, 2 / count.sqrt()], 1))
        for block in self.blocks:
            hidden = hidden + block(hidden)
        return readings(self.output(hidden))


class CompactNetwork(Network):
    patch_format = COMPACT_FORMAT
    nyquist_fractions = COMPACT_FRACTIONS

    def __init__(self) -> None:
        super().__init__()
        self.trunk, self.head = _Trunk(), _Head()
        self.trunk.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

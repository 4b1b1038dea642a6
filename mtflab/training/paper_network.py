"""The network of Bauer et al., as Table 1 of their supplement gives it."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from mtflab.training.formats import PAPER_FORMAT, PAPER_FRACTIONS
from mtflab.training.network import Network

_SUBSAMPLING = 6
_FEATURES = 256
# Each residual block's (kernel, channels, stride).
_BLOCKS = ((5, 128, 1), (3, 128, 2), (3, 256, 2), (3, 256, 2), (3, 256, 2), (2, 256, 2))
# The network predicts no error. Calibration scales this to the error that it makes.
_NOMINAL_SD = 0.05


class _Residual(nn.Module):
    def __init__(self, inputs: int, kernel: int, width: int, stride: int) -> None:
        super().__init__()
        self.first = nn.Conv2d(inputs, width, kernel, stride, padding=(kernel - 1) // 2)
        self.second = nn.Conv2d(width, width, kernel, padding=kernel // 2)
        self.shortcut = nn.Conv2d(inputs, width, 1, stride) if stride > 1 else nn.Identity()
        self.even = kernel % 2 == 0

    def forward(self, features: Tensor) -> Tensor:
        change = self.second(self.first(features).relu())
        return (self.shortcut(features) + (change[:, :, 1:, 1:] if self.even else change)).relu()


class _Trunk(nn.Module):
    sobel: Tensor

    def __init__(self) -> None:
        super().__init__()
        sobel = torch.outer(torch.tensor([1.0, 2.0, 1.0]), torch.tensor([-1.0, 0.0, 1.0]))
        self.register_buffer("sobel", sobel[None, None], persistent=False)
        widths = [128, *(width for _, width, _ in _BLOCKS)]
        self.layers = nn.Sequential(
            nn.Conv2d(2 * _SUBSAMPLING**2, widths[0], 5, padding=2),
            nn.ReLU(),
            *(_Residual(inputs, *block) for inputs, block in zip(widths, _BLOCKS, strict=False)),
        )

    def forward(self, patches: Tensor, conditions: Tensor) -> Tensor:
        # The layers read contrast along x. The turned copy brings the sagittal direction there.
        copies = (patches.transpose(2, 3).flip(3), patches)
        return torch.cat([*map(self._features, copies), conditions[:, :1] * 0 + 1], 1)

    def _features(self, patches: Tensor) -> Tensor:
        both = torch.cat([patches, functional.conv2d(patches, self.sobel, padding=1)], 1)
        return self.layers(functional.pixel_unshuffle(both, _SUBSAMPLING)).flatten(1)


class _Head(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            *(nn.Linear(_FEATURES, 256), nn.ReLU()),
            *(nn.Linear(256, 256), nn.ReLU()),
            *(nn.Linear(256, 128), nn.ReLU()),
            *(nn.Linear(128, len(PAPER_FRACTIONS)), nn.Sigmoid()),
        )

    def forward(self, evidence: Tensor) -> tuple[Tensor, Tensor]:
        means = (evidence[:, :-1] / evidence[:, -1:]).reshape(-1, _FEATURES)
        mtf = self.layers(means).reshape(-1, 2, len(PAPER_FRACTIONS))
        return mtf, mtf * 0 + _NOMINAL_SD


class PaperNetwork(Network):
    patch_format = PAPER_FORMAT
    nyquist_fractions = PAPER_FRACTIONS

    def __init__(self) -> None:
        super().__init__()
        self.trunk, self.head = _Trunk(), _Head()

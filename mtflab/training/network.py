"""What the networks share.

A network is a trunk and a head. The trunk turns each patch into an evidence vector; the evidence of any
number of patches is summed; the head turns the sum into (MTF, sd), each (direction, frequency).
"""

from typing import ClassVar

import torch
from torch import Tensor, nn

from mtflab.estimation.patches import PatchFormat
from mtflab.training.formats import COMPACT_FRACTIONS


class Network(nn.Module):
    patch_format: ClassVar[PatchFormat]
    nyquist_fractions: ClassVar[tuple[float, ...]]
    tells_faults: ClassVar[bool] = False  # its head also gives the logits of missed focus and of shake
    trunk: nn.Module
    head: nn.Module

    def members(self) -> list["Network"]:
        """The networks whose readings it averages. They share its weights."""
        return [self]


def head_blocks(width: int, depth: int) -> nn.ModuleList:
    return nn.ModuleList(
        nn.Sequential(nn.SiLU(), nn.Linear(width, width), nn.SiLU(), nn.Linear(width, width))
        for _ in range(depth)
    )


def reading_layer(width: int, directions: int) -> nn.Linear:
    """The logits of the MTF and then of its sd. At first it reads a typical lens, unsurely."""
    layer = nn.Linear(width, 2 * directions * len(COMPACT_FRACTIONS))
    nn.init.zeros_(layer.weight)
    typical = torch.logit(torch.exp(-3.5 * torch.tensor(COMPACT_FRACTIONS))).repeat(directions)
    layer.bias.data = torch.cat([typical, torch.full_like(typical, -2.0)])
    return layer


def readings(logits: Tensor) -> tuple[Tensor, Tensor]:
    """(MTF, sd), each (pool, direction, frequency)."""
    outputs = logits.sigmoid().reshape(-1, 2, 2, len(COMPACT_FRACTIONS))
    return outputs[:, 0], outputs[:, 1] * 0.5 + 0.002

"""The field network: from the cues of one place to its MTF, the error of that, and the odds of a fault.

It stands for a prior over lenses and their fields. Its answer is a weighted mean of the pools' readings with
a correction, so before any training it is a plain smoother.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from mtflab.estimation.cues import OWN_POOL_COUNT, POOL_COUNT, POOL_EXTRAS, SETTING_CUES
from mtflab.estimation.model import FAULT_LOSSES

_FIRST_SHARES = (0.3, 0.3, 0.3, 0.1, *[0.0] * (OWN_POOL_COUNT - 4))
_SHOWN_FREQUENCIES = [1, 3, 5, 7, 10]  # of all pools but the first mean; the others follow from these
_LEAST_SD = 0.002


def residual_blocks(width: int, depth: int) -> nn.ModuleList:
    return nn.ModuleList(
        nn.Sequential(nn.SiLU(), nn.Linear(width, width), nn.SiLU(), nn.Linear(width, width))
        for _ in range(depth)
    )


class FieldNetwork(nn.Module):
    differences: Tensor

    def __init__(self, frequencies: int, width: int = 160) -> None:
        super().__init__()
        self._frequencies, self._pool_cues = frequencies, 2 * frequencies + POOL_EXTRAS
        self.cue_count = POOL_COUNT * self._pool_cues + frequencies + SETTING_CUES
        self.register_buffer("differences", self._differences(), persistent=False)
        self.first = nn.Linear(len(self.differences), width)
        self.blocks = residual_blocks(width, 2)
        sizes = (2 * OWN_POOL_COUNT, 2 * frequencies, 2 * frequencies, 2 * len(FAULT_LOSSES))
        self.shares, self.change, self.sd, self.faults = outputs = [nn.Linear(width, size) for size in sizes]
        for layer in outputs:
            nn.init.zeros_(layer.weight)
            nn.init.zeros_(layer.bias)
        self.shares.bias.data = torch.tensor(_FIRST_SHARES).repeat(2)

    def forward(self, cues: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """(MTF, sd), each (place, direction, frequency), and logits (place, focus/shake, loss)."""
        weight = self.first.weight @ self.differences
        if torch.onnx.is_in_onnx_export():
            weight = torch.tensor(weight.tolist())
        hidden = functional.linear(cues, weight, self.first.bias)
        for block in self.blocks:
            hidden = hidden + block(hidden)
        count, outputs = self._frequencies, []
        pools = cues[:, : OWN_POOL_COUNT * self._pool_cues].reshape(-1, OWN_POOL_COUNT, self._pool_cues)
        shares = self.shares(hidden)
        for direction in range(2):
            readings = pools[:, :, direction * count : (direction + 1) * count]
            own = shares[:, direction * OWN_POOL_COUNT : (direction + 1) * OWN_POOL_COUNT]
            steps = (readings - readings[:, 1:2]) * own.reshape(-1, OWN_POOL_COUNT, 1)
            outputs.append(readings[:, 1] + steps.mean(1) * OWN_POOL_COUNT)
        mtf = (torch.cat(outputs, 1) + 0.05 * self.change(hidden)).reshape(-1, 2, count)
        sd = 0.5 * (self.sd(hidden) - 2.5).sigmoid().reshape(-1, 2, count) + _LEAST_SD
        return mtf, sd, (self.faults(hidden) - 2).reshape(-1, 2, len(FAULT_LOSSES))

    def _differences(self) -> Tensor:
        """(input, cue): readings become their small differences from the wide ring's, scaled to about ±1."""
        cues = torch.eye(self.cue_count)
        pools = cues[: POOL_COUNT * self._pool_cues].reshape(POOL_COUNT, self._pool_cues, -1)
        readings = pools[:, : 2 * self._frequencies].reshape(POOL_COUNT, 2, self._frequencies, -1)
        shown = readings[:, :, _SHOWN_FREQUENCIES]
        own, rings = shown[:OWN_POOL_COUNT] - shown[1], shown[OWN_POOL_COUNT:] - shown[-1]
        parts = [3 * readings[1], 2 * shown[-1], 12 * own[0], 12 * own[2:], 6 * rings[:-1]]
        parts += [0.5 * pools[:, 2 * self._frequencies :], cues[POOL_COUNT * self._pool_cues :]]
        return torch.cat([part.flatten(0, -2) for part in parts])

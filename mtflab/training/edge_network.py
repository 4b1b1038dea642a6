"""The network that reads strips across edges: three small members, whose readings are averaged.

A network learns to know its photographs again, and then reads others too high. So each member is kept from
a third of them, and that error can be measured on every photograph.
"""

import itertools
from collections.abc import Sequence

import torch
from torch import Tensor, nn

from mtflab.estimation.edge_strips import EDGES_PER_PATCH, OUTWARDS_AT, SECTOR_COUNT, STRIP_SIZE
from mtflab.training.formats import COMPACT_FRACTIONS, EDGES_FORMAT
from mtflab.training.network import Network, head_blocks, reading_layer, readings

MEMBER_COUNT = 3
# A wider trunk knows its photographs sooner, and reads others no better.
_WIDTH, _HEAD_WIDTH, _DEPTH = 64, 128, 3
_POOLS, _POOL_FEATURES = 8, 5
_CHANNELS = _POOLS * (_POOL_FEATURES + 1)  # of a sector: the weighted sums, and then their weights
# Flare shows on an edge's dark side, and is mostly lopsided. So edges that face inwards are summed apart.
_EVIDENCE_SIZE = 2 * SECTOR_COUNT * _CHANNELS
_SIDE_SHARPNESS = 8  # of the change from one side to the other, per unit of the cosine
_MOST_LOG_WEIGHT = 8


class _Trunk(nn.Module):
    """Gives every strip the same layers. Their features are summed by sector, under learned weights."""

    def __init__(self) -> None:
        super().__init__()
        self.first = nn.Linear(STRIP_SIZE, _WIDTH)
        self.blocks = nn.ModuleList(
            nn.Sequential(nn.Linear(_WIDTH, _WIDTH), nn.ReLU(inplace=True), nn.Linear(_WIDTH, _WIDTH))
            for _ in range(_DEPTH)
        )
        self.features, self.scores = nn.Linear(_WIDTH, _POOLS * _POOL_FEATURES), nn.Linear(_WIDTH, _POOLS)

    def forward(self, strips: Tensor) -> Tensor:
        hidden = self.first(strips.reshape(-1, STRIP_SIZE)).relu()
        for block in self.blocks:
            hidden = hidden + block(hidden)
        weights = (_MOST_LOG_WEIGHT * torch.tanh(self.scores(hidden).float() * (1 / _MOST_LOG_WEIGHT))).exp()
        features = self.features(hidden).float().reshape(-1, _POOL_FEATURES, _POOLS)
        weighted = (features * weights.reshape(-1, 1, _POOLS)).reshape(-1, _POOL_FEATURES * _POOLS)
        terms = torch.cat([weighted, weights], 1).reshape(-1, EDGES_PER_PATCH, _CHANNELS)
        with torch.autocast(strips.device.type, enabled=False):
            sectors = strips[:, :, STRIP_SIZE - SECTOR_COUNT :].float()
            outwards = (strips[:, :, OUTWARDS_AT : OUTWARDS_AT + 1].float() * _SIDE_SHARPNESS).sigmoid()
            shares = torch.cat([sectors * outwards, sectors - sectors * outwards], 2)
            return (shares.transpose(1, 2) @ terms).reshape(-1, _EVIDENCE_SIZE)


class _Head(nn.Module):
    """Reads both directions with the same layers, each with the sectors in order from its own.

    A blur and its mirror image have one MTF, so the first layers read the two sides in both orders. They are
    told which order they read, since real flare leans one way more often than the other.
    """

    def __init__(self) -> None:
        super().__init__()
        self.first = nn.Linear(_EVIDENCE_SIZE + 3, _HEAD_WIDTH)
        self.blocks = head_blocks(_HEAD_WIDTH, 3)
        self.output, self.faults = reading_layer(_HEAD_WIDTH, 1), nn.Linear(_HEAD_WIDTH, 2)

    def forward(self, evidence: Tensor, count: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """(MTF, sd, and the logits of missed focus and of shake)."""
        terms = (evidence / count).reshape(-1, _CHANNELS)
        sums, weights = terms[:, : _CHANNELS - _POOLS], terms[:, _CHANNELS - _POOLS :] + 1e-6
        means = sums.reshape(-1, _POOL_FEATURES, _POOLS) / weights.reshape(-1, 1, _POOLS)
        by_sector = torch.cat([means.flatten(1), weights.log() * 0.3], 1).reshape(-1, _EVIDENCE_SIZE)
        sectors, scarcity, one = by_sector.split(_CHANNELS, 1), 2 / count.sqrt(), count * 0 + 1
        sides = sectors[:SECTOR_COUNT], sectors[SECTOR_COUNT:]
        orders: list[Tensor] = []
        for direction, mirror in itertools.product((-1, 1), repeat=2):
            orders += [sector for side in sides[::mirror] for sector in side[::direction]]
            orders += [scarcity, one * direction, one * mirror]
        hidden = self.first(torch.cat(orders, 1).reshape(-1, _EVIDENCE_SIZE + 3))
        mirrored, plain = (hidden + self.blocks[0](hidden)).reshape(-1, 2 * _HEAD_WIDTH).chunk(2, 1)
        hidden = (mirrored + plain) * 0.5
        for block in list(self.blocks)[1:]:
            hidden = hidden + block(hidden)
        values, errors = (
            part.reshape(-1, 2 * len(COMPACT_FRACTIONS)) for part in self.output(hidden).chunk(2, 1)
        )
        faults = self.faults(hidden).reshape(-1, 4)
        return *readings(torch.cat([values, errors], 1)), faults[:, :2] + faults[:, 2:]


class _Trunks(nn.ModuleList):
    def forward(self, patches: Tensor, conditions: Tensor) -> Tensor:
        return torch.cat([*(trunk(patches) for trunk in self), conditions[:, :1] * 0 + 1], 1)


class _Heads(nn.ModuleList):
    def forward(self, evidence: Tensor) -> tuple[Tensor, ...]:
        count = evidence[:, len(self) * _EVIDENCE_SIZE :]
        read = [
            head(evidence[:, at * _EVIDENCE_SIZE : (at + 1) * _EVIDENCE_SIZE], count)
            for at, head in enumerate(self)
        ]
        return tuple(sum(parts[1:], parts[0]) * (1 / len(self)) for parts in zip(*read, strict=True))


class EdgeNetwork(Network):
    patch_format = EDGES_FORMAT
    nyquist_fractions = COMPACT_FRACTIONS
    tells_faults = True
    trunk: _Trunks
    head: _Heads

    def __init__(self, members: Sequence[tuple[nn.Module, nn.Module]] = ()) -> None:
        super().__init__()
        trunks, heads = zip(*(members or [(_Trunk(), _Head()) for _ in range(MEMBER_COUNT)]), strict=True)
        self.trunk, self.head = _Trunks(trunks), _Heads(heads)

    def members(self) -> list[Network]:
        return [EdgeNetwork([one]) for one in zip(self.trunk, self.head, strict=True)]

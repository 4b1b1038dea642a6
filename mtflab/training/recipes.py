"""How each architecture is trained: its groups, its loss and its learning rate at every step."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple, Protocol

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from mtflab.training.compact_network import CompactNetwork
from mtflab.training.edge_network import MEMBER_COUNT, EdgeNetwork
from mtflab.training.muon import Muon
from mtflab.training.network import Network
from mtflab.training.paper_network import PaperNetwork

# Of a cell's variance, once the field is fitted. Its neighbours show the same pictures, so not less.
_NOISE_LEFT = 0.25
_MOST_POOLS = 4  # of one size in a group
_SURE_LOSS = 0.15  # of MTF. What missed focus or shake takes is taught as a share of this


class GroupLabels(NamedTuple):
    """The fields of `pairs.PatchGroup`, with the groups on a first axis."""

    in_focus: Tensor
    mtf: Tensor
    losses: Tensor


class Recipe(Protocol):
    network_class: type[Network]
    largest_group: int
    usual_steps: int  # from scratch
    echo_lags: tuple[int, ...]  # each step also learns from the groups of so many steps earlier

    def optimisers(self, network: Network) -> list[torch.optim.Optimizer]: ...

    def learning_rate(self, step: int, steps: int) -> float: ...

    def batch(self, step: int, steps: int) -> tuple[int, int]:
        """(groups, patches in each)."""
        ...

    def loss(self, network: Network, evidence: Tensor, labels: GroupLabels) -> Tensor:
        """`evidence` is (group, patch, feature)."""
        ...


def muon_and_adam(weights: Iterable[tuple[str, Tensor]], weight_decay: float) -> list[torch.optim.Optimizer]:
    matrices: list[Tensor] = []
    others: list[Tensor] = []
    for name, weight in weights:
        is_matrix = weight.ndim > 1 and min(weight.shape[:2]) >= 32 and not name.endswith("output.weight")
        (matrices if is_matrix else others).append(weight)
    return [
        Muon(matrices, lr=0, weight_decay=weight_decay),
        torch.optim.AdamW(others, lr=0, betas=(0.9, 0.99), weight_decay=0, fused=True),
    ]


def reading_loss(error: Tensor, sd: Tensor, nyquist_fractions: Sequence[float]) -> Tensor:
    """Of each reading, from its (..., direction, frequency). It trains the value and the sd apart."""
    charted = _charted(nyquist_fractions, sd.device)
    # A soft scene lowers both directions, and that error would drown the lesson in their difference.
    both, apart = ((one.square() + 0.004**2).sqrt() for one in (error, error.diff(dim=-2)))
    neg_log_likelihood = sd.log() + np.sqrt(2) * error.detach().abs() / sd
    return ((both + 0.5 * apart + 0.01 * (neg_log_likelihood + 5)) * charted).mean((-2, -1))


def bias_loss(errors: Tensor, nyquist_fractions: Sequence[float]) -> Tensor:
    """From (group, half, direction, frequency): the error that averaging many such pools would leave.

    The best reading of one pool leans towards the typical lens, and a field's cells all lean alike. The
    product of two independent errors estimates that squared bias without their noise.
    """
    errors = torch.cat([errors, 0.7 * errors.diff(dim=2)], 2)
    squares = errors.square().mean(1)
    # Over a group's own error, this grows as an absolute error does, so that no hopeless group leads.
    scale = (squares.detach().mean((1, 2), keepdim=True) + 0.015**2).sqrt()
    left = (1 - _NOISE_LEFT) * errors.prod(1) + _NOISE_LEFT * squares
    return (left / scale * _charted(nyquist_fractions, errors.device)).mean()


def _charted(nyquist_fractions: Sequence[float], device: torch.device) -> Tensor:
    return torch.tensor([1 if at < 0.7 else 0.4 for at in nyquist_fractions], device=device)


class CompactRecipe:
    network_class: type[Network] = CompactNetwork
    largest_group = 32
    usual_steps = 30_000
    echo_lags: tuple[int, ...] = ()
    weight_decay = 0.08
    bias_weight = 0.0

    def optimisers(self, network: Network) -> list[torch.optim.Optimizer]:
        return muon_and_adam(network.named_parameters(), self.weight_decay)

    def learning_rate(self, step: int, steps: int) -> float:
        """Level for the first 60%, so that a run may be lengthened or shortened until then."""
        return 2.5e-3 * min((step + 1) / 30, 1, 2.5 * (1 - step / steps))

    def batch(self, step: int, steps: int) -> tuple[int, int]:
        # Small groups show more lenses for the same work, which matters most at first.
        sizes = (4, 4, 8) if step < 480 else (4, 8, 16, 8, 4, 16, 8, self.largest_group)
        size = sizes[step % len(sizes)]
        return 64 // size, size

    def loss(self, network: Network, evidence: Tensor, labels: GroupLabels) -> Tensor:
        """Over single patches, pairs, fours and so on, so that any number can be pooled later."""
        pools, owners, shares = [], [], []
        for size in (2**power for power in range(evidence.shape[1].bit_length())):
            count = min(evidence.shape[1] // size, _MOST_POOLS)
            pools.append(evidence[:, : count * size].unflatten(1, (count, size)).sum(2).flatten(0, 1))
            owners.append(torch.arange(len(evidence)).repeat_interleave(count))
            # A pool with nothing in focus cannot know the lens: asking would teach it to guess high.
            knowable = labels.in_focus[:, : count * size].reshape(-1, size).any(1)
            shares.append(knowable * (min(size, 16) ** 0.5 / len(knowable)))
        (mtf, sd, *faults), owner, share = (
            network.head(torch.cat(pools)),
            torch.cat(owners),
            torch.cat(shares),
        )
        errors = mtf - labels.mtf[owner]
        loss = reading_loss(errors, sd, network.nyquist_fractions)
        if faults:
            shown = (labels.losses[owner] / _SURE_LOSS).clamp(0, 1)
            loss = loss + 0.02 * functional.binary_cross_entropy_with_logits(
                faults[0], shown, reduction="none"
            ).sum(1)
        total = (loss * share).sum() / share.sum()
        if self.bias_weight:
            # A group's size is a power of two, so its second largest pools are its halves.
            halves = errors.split([len(one) for one in pools])[-2].unflatten(0, (-1, 2))
            total = total + self.bias_weight * bias_loss(halves, network.nyquist_fractions)
        return total


class EdgesRecipe(CompactRecipe):
    network_class: type[Network] = EdgeNetwork
    usual_steps = 20_000
    echo_lags: tuple[int, ...] = (23, 101, 239, 419, 641, 907)
    weight_decay = 0.1
    bias_weight = 1.0

    def learning_rate(self, step: int, steps: int) -> float:
        """Level for the first 25%, so that a run may be lengthened or shortened until then."""
        return 2e-3 * min((step + 1) / 30, 1, (1 - step / steps) / 0.75)

    def batch(self, step: int, steps: int) -> tuple[int, int]:
        """Each member sees a group without its own fold."""
        return 2, self.largest_group * MEMBER_COUNT // (MEMBER_COUNT - 1)


class PaperRecipe:
    """Squared error and Adam, in steps from 1e-4 to 1e-6: single patches first, then four at a time."""

    network_class: type[Network] = PaperNetwork
    largest_group = 4
    usual_steps = 30_000
    echo_lags: tuple[int, ...] = ()

    def optimisers(self, network: Network) -> list[torch.optim.Optimizer]:
        return [torch.optim.Adam(network.parameters(), lr=0)]

    def learning_rate(self, step: int, steps: int) -> float:
        return 1e-4 if step < 0.7 * steps else 1e-5 if step < 0.9 * steps else 1e-6

    def batch(self, step: int, steps: int) -> tuple[int, int]:
        return (16, 1) if step < steps / 2 else (4, self.largest_group)

    def loss(self, network: Network, evidence: Tensor, labels: GroupLabels) -> Tensor:
        knowable = labels.in_focus.any(1)
        squares = (network.head(evidence.sum(1))[0] - labels.mtf).square().mean((1, 2))
        return (squares * knowable).sum() / knowable.sum().clamp(min=1)


RECIPES: dict[str, Recipe] = {"edges": EdgesRecipe(), "compact": CompactRecipe(), "paper": PaperRecipe()}

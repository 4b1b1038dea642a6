"""How each architecture is trained: its groups, its loss and its learning rate at every step."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple, Protocol

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from mtflab.training.muon import Muon
from mtflab.training.network import CompactNetwork, Network, TwoViewNetwork
from mtflab.training.paper_network import PaperNetwork

_SURE_LOSS = 0.15  # of MTF. What missed focus or shake takes is taught as a share of this


class GroupLabels(NamedTuple):
    """The fields of `pairs.PatchGroup`, with the groups on a first axis."""

    in_focus: Tensor
    mtf: Tensor
    losses: Tensor


class Recipe(Protocol):
    network_class: type[Network]
    largest_group: int
    echoes: bool  # whether each step also learns from the groups of an earlier one

    def optimisers(self, network: Network) -> list[torch.optim.Optimizer]: ...

    def learning_rate(self, step: int, steps: int) -> float: ...

    def batch(self, step: int, steps: int) -> tuple[int, int]:
        """(groups, patches in each)."""
        ...

    def loss(self, network: Network, evidence: Tensor, labels: GroupLabels) -> Tensor:
        """`evidence` is (group, patch, feature)."""
        ...


def muon_and_adam(weights: Iterable[tuple[str, Tensor]]) -> list[torch.optim.Optimizer]:
    matrices: list[Tensor] = []
    others: list[Tensor] = []
    for name, weight in weights:
        is_matrix = weight.ndim > 1 and min(weight.shape[:2]) >= 32 and name != "output.weight"
        (matrices if is_matrix else others).append(weight)
    return [
        Muon(matrices, lr=0, weight_decay=0.08),
        torch.optim.AdamW(others, lr=0, betas=(0.9, 0.99), weight_decay=0, fused=True),
    ]


def reading_loss(error: Tensor, sd: Tensor, nyquist_fractions: Sequence[float]) -> Tensor:
    """Of each reading, from its (..., direction, frequency). It trains the value and the sd apart."""
    # Errors count for more where they can be small, and at the frequencies that charts show.
    emphasis = (0.05 / (sd.detach() + 0.01)).sqrt()
    charted = torch.tensor([1 if at < 0.7 else 0.4 for at in nyquist_fractions], device=sd.device)
    # A soft scene lowers both directions, and that error would drown the lesson in their difference.
    both, apart = ((one.square() + 0.004**2).sqrt() for one in (error, error.diff(dim=-2)))
    neg_log_likelihood = sd.log() + np.sqrt(2) * error.detach().abs() / sd
    return (((both + 0.5 * apart) * emphasis + 0.01 * (neg_log_likelihood + 5)) * charted).mean((-2, -1))


class CompactRecipe:
    network_class: type[Network] = CompactNetwork
    largest_group = 32
    echoes = False
    peak_rate = 2.5e-3

    def optimisers(self, network: Network) -> list[torch.optim.Optimizer]:
        return muon_and_adam([*network.trunk.named_parameters(), *network.head.named_parameters()])

    def learning_rate(self, step: int, steps: int) -> float:
        """Level for the first 60%, so that a run may be lengthened or shortened until then."""
        return self.peak_rate * min((step + 1) / 30, 1, 2.5 * (1 - step / steps))

    def batch(self, step: int, steps: int) -> tuple[int, int]:
        # Small groups show more lenses for the same work, which matters most at first.
        sizes = (4, 4, 8) if step < 480 else (4, 8, 16, 8, 4, 16, 8, self.largest_group)
        size = sizes[step % len(sizes)]
        return 64 // size, size

    def loss(self, network: Network, evidence: Tensor, labels: GroupLabels) -> Tensor:
        """Over every single patch, pair, four and so on, so that any number can be pooled later."""
        pools, owners, shares = [], [], []
        for size in (2**power for power in range(evidence.shape[1].bit_length())):
            pools.append(evidence.unflatten(1, (-1, size)).sum(2).flatten(0, 1))
            owners.append(torch.arange(len(evidence)).repeat_interleave(evidence.shape[1] // size))
            # A pool with nothing in focus cannot know the lens: asking would teach it to guess high.
            knowable = labels.in_focus.reshape(-1, size).any(1)
            shares.append(knowable * (min(size, 16) ** 0.5 / len(knowable)))
        (mtf, sd, *faults), owner, share = (
            network.head(torch.cat(pools)),
            torch.cat(owners),
            torch.cat(shares),
        )
        loss = reading_loss(mtf - labels.mtf[owner], sd, network.nyquist_fractions)
        if faults:
            shown = (labels.losses[owner] / _SURE_LOSS).clamp(0, 1)
            loss = loss + 0.02 * functional.binary_cross_entropy_with_logits(
                faults[0], shown, reduction="none"
            ).sum(1)
        return (loss * share).sum() / share.sum()


class TwoViewRecipe(CompactRecipe):
    network_class: type[Network] = TwoViewNetwork
    echoes = True
    peak_rate = 8e-4

    def learning_rate(self, step: int, steps: int) -> float:
        """Level for the first 25%, so that a run may be lengthened or shortened until then."""
        return self.peak_rate * min((step + 1) / 100, 1, (1 - step / steps) / 0.75)


class PaperRecipe:
    """Squared error and Adam, in steps from 1e-4 to 1e-6: single patches first, then four at a time."""

    network_class: type[Network] = PaperNetwork
    largest_group = 4
    echoes = False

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


RECIPES: dict[str, Recipe] = {"two-view": TwoViewRecipe(), "compact": CompactRecipe(), "paper": PaperRecipe()}

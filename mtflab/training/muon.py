"""Momentum with orthogonalised updates (Muon, after Jordan et al., 2024)."""

from collections.abc import Iterable

import torch
from torch import Tensor

from mtflab.training.hardware import has_bfloat16

_MOMENTUM = 0.95
_QUINTIC = (3.4445, -4.7750, 2.0315)  # drives every singular value towards 1


class Muon(torch.optim.Optimizer):
    """For weight matrices and convolution kernels. Updates are scaled to share Adam's learning rate."""

    def __init__(self, parameters: Iterable[Tensor], lr: float, weight_decay: float) -> None:
        super().__init__(parameters, {"lr": lr, "weight_decay": weight_decay})

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        for group in self.param_groups:
            for weight in group["params"]:
                gradient = weight.grad.flatten(1)
                velocity = self.state[weight].setdefault("velocity", torch.zeros_like(gradient))
                velocity.lerp_(gradient, 1 - _MOMENTUM)
                precision = torch.bfloat16 if has_bfloat16(weight.device) else torch.float32
                update = _orthogonalise(gradient.lerp(velocity, _MOMENTUM).to(precision))
                weight.mul_(1 - group["lr"] * group["weight_decay"])
                weight.sub_(update.reshape(weight.shape), alpha=group["lr"] * 0.2 * max(update.shape) ** 0.5)


def _orthogonalise(matrix: Tensor) -> Tensor:
    if matrix.shape[0] > matrix.shape[1]:
        return _orthogonalise(matrix.T).T
    linear, cubic, quintic = _QUINTIC
    matrix = matrix / (matrix.norm() + 1e-12)
    for _ in range(5):
        gram = matrix @ matrix.T
        polynomial = torch.addmm(gram, gram, gram, beta=cubic, alpha=quintic)
        matrix = torch.addmm(matrix, polynomial, matrix, beta=linear)
    return matrix

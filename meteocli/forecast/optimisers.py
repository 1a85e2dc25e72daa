"""AdamW, and Muon for the hidden layers of networks that ask for it."""

from typing import Any

import torch
from torch import Tensor, nn

from meteocli.forecast.device import has_fast_bfloat16
from meteocli.models.options import LoopOptions


def make_optimisers(network: nn.Module, options: LoopOptions) -> list[torch.optim.Optimizer]:
    """Muon takes the parameters named `matrix`."""
    named = dict(network.named_parameters())
    matrices = [named.pop(name) for name in list(named) if options.optimiser == "muon" and name.endswith(".matrix")]
    adam = torch.optim.AdamW(named.values(), betas=(0.9, 0.98), weight_decay=options.weight_decay, fused=True)
    return [adam, Muon(matrices, {"weight_decay": options.weight_decay})] if matrices else [adam]


class Muon(torch.optim.Optimizer):
    """Momentum made nearly orthogonal by Newton-Schulz iteration. Unlike torch's, it takes stacks of matrices."""

    @torch.no_grad()
    def step(self, closure: Any = None) -> None:  # type: ignore[override]
        for group in self.param_groups:
            for matrix in group["params"]:
                momentum = self.state[matrix].setdefault("momentum", torch.zeros_like(matrix)).lerp_(matrix.grad, 0.1)
                size = 0.2 * max(matrix.shape[1:]) ** 0.5  # matches the size of AdamW's updates
                matrix.mul_(1 - group["lr"] * group["weight_decay"])
                matrix.add_(_orthogonalise(matrix.grad.lerp(momentum, 0.9)), alpha=-group["lr"] * size)


def _orthogonalise(update: Tensor) -> Tensor:
    tall = update.shape[1] > update.shape[2]
    x = update / (torch.linalg.vector_norm(update, dim=(1, 2), keepdim=True) + 1e-12)
    x = x.bfloat16() if has_fast_bfloat16(x.device) else x
    x = x.mT if tall else x
    for _ in range(4):
        gram = x @ x.mT
        x = torch.baddbmm(x, torch.baddbmm(gram, gram, gram, beta=-4.775, alpha=2.0315), x, beta=3.4445)
    return x.mT if tall else x

"""All that a training run has come to, so that it can stop and go on as if it had not."""

import copy
from collections import defaultdict
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from meteocli.forecast.optimisers import make_optimisers
from meteocli.models.options import LoopOptions

_COUNTS = ("done", "checked", "stalled", "best_step", "curves")


class RunState:
    def __init__(self, network: nn.Module, options: LoopOptions) -> None:
        self.network, self.device = network, next(network.parameters()).device
        self.optimisers = make_optimisers(network, options)
        # Moving the copy packs an LSTM's weights together again, as cuDNN needs them.
        self.averaged = copy.deepcopy(network).to(self.device).eval().requires_grad_(False)
        self.best = copy.deepcopy(self.averaged.state_dict())
        self.total = torch.zeros((), device=self.device)  # of the losses since the step that was last `checked`
        self.done = self.checked = self.stalled = self.best_step = 0
        self.curves: dict[str, list[float]] = {"step": [], "train": [], "valid": []}

    def counts(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in _COUNTS}

    def arrays(self) -> dict[str, np.ndarray]:
        parts: dict[str, Any] = {"network": self.network.state_dict(), "averaged": self.averaged.state_dict()}
        parts |= {"best": self.best, "loss": {"total": self.total}, "random": {"cpu": torch.get_rng_state()}}
        if self.device.type == "cuda":
            parts["random"]["cuda"] = torch.cuda.get_rng_state()
        for number, optimiser in enumerate(self.optimisers):
            parts |= {f"optimiser {number} {weights}": own for weights, own in optimiser.state_dict()["state"].items()}
        return {f"{part}/{name}": array.cpu().numpy() for part, own in parts.items() for name, array in own.items()}

    def restore(self, counts: dict[str, Any], arrays: dict[str, np.ndarray]) -> None:
        parts: dict[str, dict[str, Tensor]] = defaultdict(dict)
        for key, array in arrays.items():
            part, _, name = key.partition("/")
            parts[part][name] = torch.tensor(array)
        vars(self).update({name: counts[name] for name in _COUNTS})
        self.network.load_state_dict(parts["network"])
        self.averaged.load_state_dict(parts["averaged"])
        self.best = parts["best"]
        self.total.copy_(parts["loss"]["total"])
        for number, optimiser in enumerate(self.optimisers):
            own = {int(part.split()[2]): parts[part] for part in parts if part.startswith(f"optimiser {number} ")}
            optimiser.load_state_dict(optimiser.state_dict() | {"state": own})
            # A fused optimiser takes its state to lie in memory as the weights do, which may be channels-last.
            for weights, state in optimiser.state.items():
                state |= {name: torch.empty_like(weights).copy_(a) for name, a in state.items() if a.dim()}
        torch.set_rng_state(parts["random"]["cpu"])
        if self.device.type == "cuda" and "cuda" in parts["random"]:
            torch.cuda.set_rng_state(parts["random"]["cuda"])

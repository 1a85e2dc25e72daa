"""What the recurrent networks share: patches in, one step for each frame, and their own frames fed back."""

from typing import Any

import torch
from torch import Tensor, nn

from meteocli.models.grid.inputs import FrameBatch, FrameShape
from meteocli.models.grid.layers import convolution, fold, silent, unfold, within
from meteocli.models.grid.options import RecurrentOptions

# The read-out starts at zero, and has to learn faster than the cells can without saturating.
READ_OUT_GAIN = 4


class Recurrent(nn.Module):
    """A subclass gives `start` and `step`. States are passed along, and never kept on the module."""

    def __init__(self, shape: FrameShape, options: RecurrentOptions, differences: bool = False) -> None:
        super().__init__()
        self.shape = shape
        self.patch = within(options.patch, shape)
        self.kernel = options.kernel if shape.rows > 1 else 1, options.kernel if shape.columns > 1 else 1
        area = self.patch[0] * self.patch[1]
        self.embed_frame = convolution(area * shape.targets, options.width, gain=1.5)
        self.embed_context = convolution(area * shape.context, options.width)
        self.embed_guess = convolution(area * shape.targets, options.width)
        self.embed_change = convolution(area * shape.targets, options.width) if differences else None
        self.read_out = silent(convolution(options.width, area * shape.targets))

    def start(self, zeros: Tensor) -> Any:
        """The states before the first frame."""
        raise NotImplementedError

    def step(self, x: Tensor, change: Tensor | None, state: Any) -> tuple[Tensor, Any]:
        """The top layer's hidden state, and all states."""
        raise NotImplementedError

    def compile_cells(self) -> None:
        """Fuse each cell's activations. Compiling the unrolled loop would take many minutes."""
        torch._dynamo.config.suppress_errors = True  # without a compiler, train as before
        for stack in self.children():
            for cell in stack if isinstance(stack, nn.ModuleList) else ():
                cell.compile(dynamic=False)

    def forward(self, batch: FrameBatch) -> Tensor:
        history, cases = self.shape.history, len(batch.frames)
        # Each step reads a frame, its context, and the first guess at the next frame.
        folded, seen = self._folded(batch.frames), history * cases
        contexts = self.embed_context(self._folded(batch.context[:, :-1])).split(cases)
        guesses, frames = self.embed_guess(folded[seen:]).split(cases), folded.split(cases)
        taught = None if batch.taught is None else self._folded(batch.taught).split(cases)
        state, forecasts = self.start(torch.zeros_like(contexts[0])), []
        frame = before = frames[0]
        for index, context in enumerate(contexts, start=1):
            change = None if self.embed_change is None else self.embed_change((frame - before).abs())
            x = self.embed_frame(frame) + context
            top, state = self.step(x if index < history else x + guesses[index - history], change, state)
            before, frame = frame, frames[index]
            if index >= history:
                frame = frame.add(self.read_out(top), alpha=READ_OUT_GAIN)
                forecasts.append(frame)
                if taught is not None:
                    frame = torch.where(taught[index - history].isnan(), frame, taught[index - history])
        return (
            unfold(torch.cat(forecasts), self.patch, batch.frames.shape[3:]).unflatten(0, (-1, cases)).transpose(0, 1)
        )

    def _folded(self, sequence: Tensor) -> Tensor:
        return fold(sequence.transpose(0, 1), self.patch)

"""A row of the zoo's tables."""

import pkgutil
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from meteocli.errors import UsageError, suggestion
from meteocli.models.options import Options, configure


@dataclass(frozen=True)
class Entry:
    """`method` names a `forecast.method.Method`, and `network` a class under `meteocli.models`; both load on use."""

    name: str
    summary: str
    method: str
    network: str = ""
    options: Options = field(default_factory=Options)
    presets: Mapping[str, Mapping[str, object]] = field(default_factory=dict)
    source: str = ""
    needs_training: bool = True
    takes_guidance: bool = False
    has_components: bool = False
    own_history: bool = False  # it looks back as far as it likes, and --history is only the least that it must be given

    def load_method(self) -> Any:
        return pkgutil.resolve_name(f"meteocli.forecast.methods.{self.method}")

    def load_network(self) -> Any:
        return pkgutil.resolve_name(f"meteocli.models.{self.network}")

    def configured(self, preset: str | None, settings: Mapping[str, object]) -> Options:
        if preset is not None and preset not in self.presets:
            remedy = suggestion(preset, self.presets) if self.presets else "It has none."
            raise UsageError(f"{self.name} has no preset '{preset}'.", remedy)
        return configure(self.options, {**self.presets.get(preset or "", {}), **settings})

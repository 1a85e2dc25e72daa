"""The account of a run: how each column was read, and everything that was left out or changed."""

import logging
import threading
from collections import Counter
from dataclasses import dataclass, field
from pathlib import PurePath

from meteocli.errors import MeteoError, listing

log = logging.getLogger(__name__)
_MAX_LINES = 60
_COUNTING = threading.Lock()
_LEFT_OUT = UNWANTED, TEXT, EMPTY, UNUSED = "left out by --var", "text, left out", "empty", "not needed"


@dataclass
class Summary:
    strict: bool = False
    formats: Counter[str] = field(default_factory=Counter)
    columns: dict[tuple[str, str], None] = field(default_factory=dict)
    notes: dict[str, int] = field(default_factory=dict)  # text: level
    counts: dict[str, tuple[int, str, int]] = field(default_factory=dict)  # kind: number, example, level
    skipped: list[tuple[str, MeteoError]] = field(default_factory=list)

    def column(self, header: str, reading: str) -> None:
        self.columns[header, reading] = None

    def note(self, text: str) -> None:
        self.notes[text] = logging.INFO

    def warn(self, text: str) -> None:
        self.notes[text] = logging.WARNING

    def count(self, kind: str, number: int, example: str, level: int = logging.INFO) -> None:
        """Something that was handled as the format means it."""
        with _COUNTING:
            if number:
                earlier, example, _ = self.counts.get(kind, (0, example, level))
                self.counts[kind] = (earlier + int(number), example, level)

    def loss(self, kind: str, number: int, example: str) -> None:
        """Something in the input that is not in the output."""
        self.count(kind, number, example[:200], logging.WARNING)

    def absorb(self, later: "Summary") -> None:
        self.formats += later.formats
        self.columns |= later.columns
        self.notes |= later.notes
        self.skipped += later.skipped
        for kind, count in later.counts.items():
            self.count(kind, *count)

    def check_strict(self) -> None:
        losses = [self._line(kind) for kind, (*_, level) in self.counts.items() if level == logging.WARNING]
        if self.strict and losses:
            raise MeteoError("\n".join(losses), "Mend the input, or leave out --strict to read the rest.")

    def show(self) -> None:
        kinds = ", ".join(f"{number:,} {name}" for name, number in self.formats.items())
        lines = [f"Read {self.formats.total():,} file{'s' * (self.formats.total() != 1)} ({kinds})"]
        read = [(header, reading) for header, reading in self.columns if reading not in _LEFT_OUT]
        width = min(44, max((len(header) for header, _ in read), default=0))
        lines += [f"  {header[:80]:<{width}}  {reading}" for header, reading in read[:_MAX_LINES]]
        if len(read) > _MAX_LINES:
            lines.append(f"  and {len(read) - _MAX_LINES:,} more columns")
        used = {header for header, _ in read}
        for reason in _LEFT_OUT:
            if headers := [header for header, why in self.columns if why == reason and header not in used]:
                lines.append(f"  {reason.capitalize()}: {listing(headers, 30)}")
                used.update(headers)
        log.info("\n".join(lines))
        remarks = {self._line(kind): level for kind, (*_, level) in self.counts.items()} | self.notes
        for text, level in sorted(remarks.items(), key=lambda remark: remark[1]):
            log.log(level, text)
        if self.skipped:
            reasons = [f"\n  {error.problem}" for _, error in self.skipped[:5]]
            rest = [f"\n  and {listing((PurePath(name).name for name, _ in self.skipped[5:]), 30)}"] * (
                len(self.skipped) > 5
            )
            log.warning("Skipped files: %d%s", len(self.skipped), "".join(reasons + rest))

    def _line(self, kind: str) -> str:
        number, example, _ = self.counts[kind]
        return f"{kind}: {number:,} (such as {example})"

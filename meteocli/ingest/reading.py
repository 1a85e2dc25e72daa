"""Reading many files, of which some may be broken."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from meteocli.data.blocks import spans
from meteocli.data.files import STREAM, PathLike, display_name, readable
from meteocli.errors import MeteoError, UsageError, suggestion
from meteocli.ingest import physics
from meteocli.ingest.accumulations import keep_routine_rain
from meteocli.ingest.arrays import read_arrays
from meteocli.ingest.formats import recognise
from meteocli.ingest.headers import TIME_ROLES
from meteocli.ingest.job import AmbiguousError, Job, Piece
from meteocli.ingest.records import Records
from meteocli.ingest.sources import Source, unpacked
from meteocli.ingest.station_list import positions_in
from meteocli.ingest.table import Text
from meteocli.progress import task
from meteocli.workers import workers

_MOST_TASKS = 2_000  # past this, files are read several to a task


@dataclass
class Reading:
    job: Job
    station_list: PathLike | None
    filenames: dict[str, str] = field(default_factory=dict)
    lists: list[pd.DataFrame] = field(default_factory=list)  # station lists that came among the files

    def read(self, files: Sequence[PathLike]) -> list[Piece]:
        """The pieces of all files: all observations, or all forecasts."""
        for path in files:
            if str(path) != STREAM and not Path(path).exists():
                raise MeteoError(f"{path} does not exist.", "Check the name and the folder.")
        pieces: list[Piece] = []
        listed = self.station_list and Path(self.station_list).resolve()
        with task("Reading", len(files)) as update, ExitStack() as copies:
            # A worker has another current folder, and none of this process's pipes.
            inputs = [(path, self._opened(path, copies)) for path in files if Path(path).resolve() != listed]
            batches = [inputs[span] for span in spans(len(inputs), 1 + len(inputs) // _MOST_TASKS)]
            for done, (part, own) in enumerate(workers().each(partial(_read_files, self.job.blank()), batches), 1):
                self.job.absorb(part.job)
                self.filenames |= part.filenames
                self.lists += part.lists
                pieces += [piece.stowed() for piece in own]
                update(done / len(batches) * len(files))
        self._check_found(pieces)
        if self.job.lead is not None:
            for piece in pieces:
                if piece.lead is not None:
                    raise UsageError(f"{piece.source} has leads of its own.", "Leave out --lead.")
                piece.lead = np.full(len(piece.time), self.job.lead)
                piece.stowed()
        kinds = {piece.lead is None: piece.source for piece in pieces}
        if len(kinds) > 1:
            raise MeteoError(
                f"{kinds[True]} holds observations, and {kinds[False]} forecasts.", "Ingest them separately."
            )
        return pieces

    def _opened(self, path: PathLike, copies: ExitStack) -> Path | None:
        with self._skipping(display_name(path)):
            return copies.enter_context(readable(path)).absolute()
        return None

    @contextmanager
    def _skipping(self, name: str) -> Iterator[None]:
        try:
            yield
        except (MeteoError, OSError) as error:
            if self.job.summary.strict or isinstance(error, AmbiguousError | UsageError):
                raise
            explained = error if isinstance(error, MeteoError) else MeteoError(f"{name}: {error.strerror or error}.")
            self.job.summary.skipped.append((name, explained))

    def _read_source(self, source: Source) -> list[Piece]:
        self.filenames[source.name] = source.filename
        kind = source.kind()
        kind, pieces = self._read_text(source) if kind == "text" else (kind, read_arrays(source, kind, self.job))
        self.job.summary.formats[kind] += 1
        return [piece for piece in pieces if piece.values and len(piece.time)]

    def _read_text(self, source: Source) -> tuple[str, list[Piece]]:
        job, blocks = self.job, source.blocks(self.job.encoding)
        time_names = [column.casefold() for column, (name, _) in job.mapping.items() if name in TIME_ROLES]
        text = Text(source.name, source.filename, next(blocks, ""), blocks, job.summary, time_names)
        known = recognise(text.head)
        try:
            readers = [Records(source.name, table, known, job) for table in known.tables(text)]
        except MeteoError as error:
            if isinstance(error, AmbiguousError) or (positions := positions_in(source, job)) is None:
                raise
            self.lists.append(positions)
            return "station list", []
        pieces = [piece for reader in readers for piece in reader.pieces()]
        if not pieces and not any(reader.rows_read for reader in readers):
            example = next((reader.unread_example for reader in readers), "")
            raise MeteoError(
                f"{source.name} has no row with a valid time and station"
                + (f"; one is '{example}'." if example else "."),
                "Write times like 2024-03-01 06:00, or name the right column with --map COLUMN=time. "
                "If the station column is empty: --map COLUMN=ignored",
            )
        for piece in pieces:
            physics.mask_calm_bearings(piece)
        if known.running_rain:
            keep_routine_rain(pieces, job.summary)
        return known.name, pieces

    def _check_found(self, pieces: list[Piece]) -> None:
        job, skipped = self.job, self.job.summary.skipped
        if skipped and not pieces and not job.headers:
            first = skipped[0][1]
            raise MeteoError(
                f"None of the {len(skipped)} files could be read. " * (len(skipped) > 1) + first.problem, first.remedy
            )
        for option, names in (("--map", job.mapping), ("--var", job.wanted)):
            for name in names:
                if name in job.matched:
                    continue
                problem, remedy = f"{option} {name} matches no column.", suggestion(name, job.headers)
                if option == "--map" or not pieces:
                    raise MeteoError(problem, remedy)
                job.summary.warn(f"{problem} {remedy}")
        if not pieces:
            if skipped:
                raise skipped[0][1]
            doubts = [text for text, level in job.summary.notes.items() if level == logging.WARNING]
            raise MeteoError("The input has no column of numbers that can be read.", "\n".join(doubts))


def _read_files(job: Job, inputs: Sequence[tuple[PathLike, Path | None]]) -> tuple[Reading, list[Piece]]:
    """Each input is the name that was typed, and where it lies."""
    reading, pieces = Reading(job.blank(), None), []
    for path, file in inputs:
        if file is not None:
            with reading._skipping(display_name(path)), unpacked(path, file) as sources:
                for source in sources:
                    with reading._skipping(source.name):
                        pieces += reading._read_source(source)
    return reading, pieces

"""Files, and the files inside archives and workbooks, as streams of text or as arrays on disk."""

import codecs
import csv
import gzip
import io
import lzma
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePath
from typing import IO, Any

from meteocli.data.files import PathLike, display_name, readable
from meteocli.data.reading import NETCDF_SIGNATURES
from meteocli.errors import MeteoError
from meteocli.scratch import scratch_folder

MAX_BYTES = 2**40
_MAX_UNPACKED = 20 * 2**30  # of all that one archive unpacks to
MAX_PACKING = 500  # weather tables shrink 5 to 50 times
MAX_LINE = 2**22
_HEAD_BYTES = 2**18
_BLOCK_BYTES = 2**22
_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "gb18030", "cp1252")
_DAMAGE = (EOFError, zlib.error, lzma.LZMAError, gzip.BadGzipFile, zipfile.BadZipFile, NotImplementedError)


@dataclass(frozen=True)
class Source:
    name: str  # for messages
    filename: str  # may be all that names the station
    opener: Callable[[], Any]
    limit: int = MAX_BYTES
    path: Path | None = None  # where it lies on disk as it is
    encoding: str | None = None

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        try:
            with self.opener() as stream:
                yield stream
        except _DAMAGE as error:
            raise MeteoError(f"{self.name} is damaged or cut short ({error}).", "Copy it again.") from error

    def kind(self) -> str:
        if self.path and self.path.is_dir():
            return "Zarr"
        with self.open() as stream:
            start = stream.read(4)
        return "netCDF" if start in NETCDF_SIGNATURES else "GRIB" if start == b"GRIB" else "text"

    @contextmanager
    def on_disk(self) -> Iterator[Path]:
        if self.path:
            yield self.path
            return
        with scratch_folder() as folder, (folder / "unpacked").open("wb") as copy, self.open() as stream:
            while chunk := stream.read(_BLOCK_BYTES):
                copy.write(chunk)
                _check_size(self.name, copy.tell(), self.limit)
            copy.flush()
            yield Path(copy.name)

    def blocks(self, encoding: str | None = None) -> Iterator[str]:
        """The text, in blocks of whole lines. The first is short, to find the layout in."""
        import chardet

        with self.open() as stream:
            data = stream.read(_HEAD_BYTES)
            encoding = self.encoding or encoding or chardet.detect(data, include_encodings=_ENCODINGS)["encoding"]
            if not encoding:
                raise MeteoError(f"{self.name} is not text, Excel, netCDF or GRIB.", "If it is text, add --encoding.")
            decoder, unfinished = codecs.getincrementaldecoder(encoding)(), ""
            try:
                while data:
                    _check_size(self.name, stream.tell(), self.limit)
                    ahead = stream.read(_BLOCK_BYTES)
                    text, data = unfinished + decoder.decode(data, final=not ahead), ahead
                    if "\r" in text:
                        text = text.replace("\r\n", "\n").replace("\r", "\n")
                    end = text.rfind("\n") + 1 if ahead else len(text)
                    unfinished = text[end:]
                    if len(unfinished) > MAX_LINE:
                        raise MeteoError(f"{self.name} has a line of over {MAX_LINE:,} characters.")
                    if end:
                        yield text[:end]
            except UnicodeError as error:
                raise MeteoError(
                    f"{self.name} is not {encoding} text throughout.", "Name its encoding, like --encoding cp1252."
                ) from error


@contextmanager
def unpacked(path: PathLike, lies_at: Path | None = None) -> Iterator[list[Source]]:
    """What a file holds: itself, or the members of a zip archive, or the sheets of a workbook."""
    with readable(lies_at or path) as file:
        name, size = display_name(path), file.stat().st_size
        _check_size(name, size, MAX_BYTES)
        limit = max(size, min(MAX_BYTES, _MAX_UNPACKED, max(2**28, size * MAX_PACKING)))
        filename = "station" if str(path) == "-" else PurePath(path).name
        source = Source(name, filename, partial(file.open, "rb"), limit, file)
        if file.is_dir():
            yield [source]
            return
        with source.open() as stream:
            if stream.read(4) != b"PK\x03\x04":
                yield _contents(source)
                return
            with zipfile.ZipFile(stream) as archive:
                _check_size(name, sum(member.file_size for member in archive.infolist()), limit)
                yield _members(source, archive)


def _members(source: Source, archive: zipfile.ZipFile) -> list[Source]:
    if {"xl/workbook.xml", "xl/workbook.bin", "content.xml"} & set(archive.namelist()):
        return _sheets(source)
    found = []
    for member in sorted(archive.infolist(), key=lambda member: member.filename):
        filename = PurePath(member.filename).name
        if member.flag_bits & 1:
            raise MeteoError(f"{source.name} needs a password.", "Unpack it first.")
        if not (member.is_dir() or filename.startswith(".")):
            inner = Source(f"{source.name}/{member.filename}", filename, partial(archive.open, member), source.limit)
            found += _contents(inner) if filename.lower().endswith((".gz", ".xls", ".xlsx")) else [inner]
    return found


def _contents(source: Source) -> list[Source]:
    with source.open() as stream:
        start = stream.read(4)
    if start in (b"\xd0\xcf\x11\xe0", b"PK\x03\x04"):
        return _sheets(source)
    if not start.startswith(b"\x1f\x8b"):
        return [source]

    @contextmanager
    def opener() -> Iterator[gzip.GzipFile]:
        with source.opener() as packed, gzip.open(packed) as stream:
            yield stream

    return [Source(source.name, source.filename.removesuffix(".gz"), opener, source.limit)]


def _sheets(source: Source) -> list[Source]:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        with source.open() as stream:
            book = CalamineWorkbook.from_filelike(stream)
        sheets = {name: book.get_sheet_by_name(name, load_merged_cells=False).to_python() for name in book.sheet_names}
    except CalamineError as error:
        raise MeteoError(f"{source.name} is not a workbook that can be read ({error}).", "Save it as CSV.") from error
    found, sheets = [], {name: rows for name, rows in sheets.items() if rows}
    for name, rows in sheets.items():
        text = io.StringIO()
        csv.writer(text).writerows([_cell_text(cell) for cell in row] for row in rows)
        opener = partial(io.BytesIO, text.getvalue().encode())
        filename = source.filename if len(sheets) == 1 else f"{name}.csv"
        found.append(Source(f"{source.name} [{name}]", filename, opener, encoding="utf-8"))
    return found


def _cell_text(cell: object) -> str:
    return str(cell).removesuffix(".0") if isinstance(cell, float) else " ".join(str(cell).split())


def _check_size(name: str, size: int, limit: int) -> None:
    if size > limit:
        raise MeteoError(
            f"{name} holds more than its limit of {limit // 2**20:,} MB.", "Unpack or split it, and use --append."
        )

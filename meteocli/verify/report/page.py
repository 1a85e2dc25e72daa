"""Putting the report's page together."""

from pathlib import Path
from typing import Any

import jinja2
import numpy as np

from meteocli import __version__
from meteocli.data.axis import zone_of
from meteocli.data.files import PathLike, check_writable, whole_file
from meteocli.data.flags import is_checked
from meteocli.data.kinds import is_grid
from meteocli.data.times import format_span, format_time
from meteocli.errors import UsageError
from meteocli.plot import style
from meteocli.text import terminal_safe
from meteocli.verify.bootstrap import SAMPLES
from meteocli.verify.evaluation import Verification
from meteocli.verify.report import charts, summary, tables
from meteocli.verify.report.section import Section
from meteocli.verify.sources import Source, path_of

_GLYPHS = dict(zip("osD^vPX*", "●■◆▲▼✚✖★", strict=True))


def check_report_path(path: PathLike) -> None:
    """Fail before the work. The ending also keeps a slip from replacing a data file."""
    if Path(path).suffix.lower() not in (".html", ".htm"):
        raise UsageError(f"The report cannot be written as '{Path(path).name}'.", "End the name in .html.")
    check_writable(path)


def write_report(verification: Verification, path: PathLike, command: str = "") -> None:
    """`verification` comes from `verify(..., for_report=True)`. `command` is quoted under "How this was made"."""
    check_report_path(path)
    if () not in verification.scorings[0].tallies or ("lead",) not in verification.scorings[0].tallies:
        raise UsageError("The report needs more than the scores.", "Call verify with for_report=True.")
    sections = [Section.of(verification, scoring) for scoring in verification.scorings]
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: terminal_safe(value) if type(value) is str else value,
    )
    obs = verification.obs
    page = environment.get_template("report.html").render(
        scope=_scope(sections),
        sections=[_content(section) for section in sections],
        sources=[_source(source) for source in verification.sources],
        obs={"file": path_of(obs).name, "checked": is_checked(obs), "history": _history(obs.attrs)},
        zone=zone_of(obs),
        request=verification.request,
        samples=SAMPLES,
        command=command,
        version=__version__,
        style=style,
    )
    with whole_file(path) as scratch:
        scratch.write_text(page, encoding="utf-8", errors="backslashreplace")


def _scope(sections: list[Section]) -> dict[str, str]:
    pairings = [section.scoring.pairing for section in sections]
    first = min(pairing.truth.local[pairing.rows[0]] for pairing in pairings)
    last = max(pairing.truth.local[pairing.rows[-1]] for pairing in pairings)
    count = max(np.count_nonzero(section.by["place"]["n"].values[0]) for section in sections)
    kind = "grid cell" if is_grid(pairings[0].places) else "station"
    leads = np.concatenate([pairing.leads for pairing in pairings])
    reach = dict.fromkeys(sections[0].lead_text(lead) for lead in (leads.min(), leads.max()))
    return {
        "period": " to ".join(dict.fromkeys(f"{day.day} {day:%B %Y}" for day in (first, last))),
        "places": f"{count:,} {kind}{'' if count == 1 else 's'}",
        "leads": f"{' to '.join(reach)} ahead",
        "step": format_span(pairings[0].truth.step),
    }


def _content(section: Section) -> dict[str, Any]:
    looks = {name: charts.look(section, name) for name in section.order}
    return {
        "title": section.title,
        "headline": summary.headline(section),
        "findings": summary.findings(section),
        "key": [(name, look["color"], _GLYPHS[look["marker"]]) for name, look in looks.items()],
        "ranged": [row[0].text for table in tables.ranges(section) for row in table.rows],
        "ranking": [table for table in tables.ranking(section) if table.rows],
        "over_time": list(charts.over_time(section)),
        "maps": list(charts.maps(section)),
        "stations": list(tables.hardest_stations(section)),
        "misses": list(tables.worst_misses(section)),
        "ranges": list(tables.ranges(section)),
        "reliability": list(charts.reliability(section)),
        "left_out": tables.left_out(section),
        "climatology": section.scoring.pairing.climatology.description,
        "block_days": section.overall.attrs["block_days"],
        "has": lambda score: any(str(name).startswith(score) for name in section.overall.data_vars),
    }


def _source(source: Source) -> dict[str, Any]:
    issues = source.axis("issue_time")
    ends = np.concatenate(
        [np.ravel(part.coords.get("trained_until", np.datetime64("NaT", "ns"))) for part in source.parts]
    )
    return {
        "name": source.name,
        "files": source.files,
        "issued": f"{len(issues):,} issued from {format_time(issues[0])} to {format_time(issues[-1])} UTC",
        "trained_until": "" if np.isnat(ends).all() else format_time(np.nanmax(ends)),
        "history": _history(source.parts[-1].attrs),
    }


def _history(attrs: dict[Any, Any]) -> list[str]:
    """The last few commands: an archive that grows by the hour has thousands."""
    return [style.plain(line, 300) for line in str(attrs.get("history", "")).splitlines()[-3:]]

"""`meteocli evaluate`."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated

import typer

from meteocli.cli.options import Format, TableFormat
from meteocli.errors import UsageError, suggestion

if TYPE_CHECKING:
    import xarray as xr

    from meteocli.verify import Verification
    from meteocli.verify.rows import Row


def evaluate(
    forecasts: Annotated[
        list[str],
        typer.Argument(metavar="FORECAST...", help="Forecast files, or - for standard input. One model's are joined."),
    ],
    obs: Annotated[str, typer.Option(metavar="FILE", help="The observations, at stations or on a grid.")],
    start: Annotated[
        str | None, typer.Option("--from", metavar="T", help="Only forecasts issued at or after this time.")
    ] = None,
    end: Annotated[
        str | None,
        typer.Option("--to", metavar="T", help="Only forecasts issued up to this time, or through this date."),
    ] = None,
    by: Annotated[
        list[str] | None,
        typer.Option(
            metavar="GROUP",
            help="Score by lead, station, or the local hour, day, month or year forecast for. Repeatable.",
        ),
    ] = None,
    names: Annotated[
        list[str] | None, typer.Option("--var", metavar="NAME", help="Score only this variable. Repeatable.")
    ] = None,
    threshold: Annotated[
        list[str] | None,
        typer.Option(
            metavar="EVENT",
            help="An event such as 'precipitation>=10', in place of that variable's usual ones (rain, frost, heat). "
            "Repeatable.",
        ),
    ] = None,
    score: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="Put this score, with its interval, in the table. Repeatable."),
    ] = None,
    rank_by: Annotated[
        str | None, typer.Option(metavar="NAME", help="The score that picks the winner: mae, or rmse for rain.")
    ] = None,
    differences: Annotated[
        bool, typer.Option("--differences", help="Print each difference between two forecasts, and whether it is real.")
    ] = False,
    neighbourhood: Annotated[int, typer.Option(metavar="CELLS", help="The width of the FSS window on grids.")] = 5,
    include_trained: Annotated[
        bool, typer.Option("--include-trained", help="Also score the cases that a model was trained or tuned on.")
    ] = False,
    fail_if: Annotated[
        list[str] | None,
        typer.Option(metavar="TEST", help="Exit with status 1 if any row meets a test such as 'mae>2'. Repeatable."),
    ] = None,
    style: Format = TableFormat.table,
    report: Annotated[
        str | None, typer.Option(metavar="FILE.html", help="Also write a report, as one self-contained page.")
    ] = None,
) -> None:
    """Score forecasts against observations, and say which is better.

    Forecasts are compared on the cases that they all have. Flagged and filled observations are never truth, and cases
    that a model was trained on are left out. Each score has a 95% interval, and a forecast is marked (*) as the winner
    only when its lead over every other is more than chance. CSV and JSON hold every score.

    \b
    meteocli evaluate auto.nc linear.nc --obs clean.nc --report report.html
    meteocli evaluate forecasts.nc --obs clean.nc --by lead --by station --format csv
    meteocli evaluate forecasts.nc --obs clean.nc --from 2024-06-01 --fail-if 'mae>2'
    """
    from meteocli.cli.console import note
    from meteocli.cli.output import history_after
    from meteocli.verify import Request, verify
    from meteocli.verify.conditions import Condition, enforce
    from meteocli.verify.rows import score_rows
    from meteocli.verify.scores import SCORES, score_of

    request = Request(
        start, end, by or (), names or (), threshold or (), include_trained, rank_by, differences, neighbourhood
    )
    conditions = [Condition.parse(text) for text in fail_if or ()]
    for name in score or ():
        if not score_of(name):
            raise UsageError(f"There is no score '{name}'.", suggestion(name, SCORES))
    if [*forecasts, obs].count("-") > 1:
        raise UsageError("Only one file can come from standard input.", "Name the others.")
    if report:
        from meteocli.verify.report import check_report_path, write_report

        check_report_path(report)
    verification = verify([_read(path) for path in dict.fromkeys(forecasts)], _read(obs), request, bool(report))
    scores = verification.scores()
    rows = score_rows(scores)
    if report:
        write_report(verification, report, command=history_after(""))
        note(f"Wrote {report}")
    _show(verification, scores, rows, style, score or ())
    enforce(conditions, rows)


def _read(path: str) -> "xr.Dataset":
    from meteocli.data import read
    from meteocli.data.files import display_name

    data = read(path)
    data.encoding["source"] = display_name(path)
    return data


def _show(
    verification: "Verification", scores: "xr.Dataset", rows: Sequence["Row"], style: TableFormat, asked: Sequence[str]
) -> None:
    from meteocli.cli import console
    from meteocli.cli.tables import print_rows
    from meteocli.text import terminal_safe
    from meteocli.verify import wording
    from meteocli.verify.rows import difference_rows

    narrow = style is TableFormat.table and not verification.request.differences
    if verification.request.differences:
        if scores.sizes["forecast"] < 2:
            raise UsageError("--differences needs two forecasts.", "Name another file, or leave the option out.")
        print_rows(wording.differences(difference_rows(scores), asked, style is TableFormat.table), style)
    elif not narrow:
        print_rows(wording.brief(rows, asked) if style is TableFormat.markdown else rows, style)
    for position, scoring in enumerate(s for s in verification.scorings if s.quantity.name in scores["variable"]):
        name, own = scoring.quantity.name, [source.name for source in scoring.pairing.sources]
        remarks = wording.left_out(own, scoring.left_out)
        if not narrow:
            for remark in remarks if any(any(counts.values()) for counts in scoring.left_out) else ():
                console.note(f"{name}: {remark}")
            continue
        own_rows = [row for row in rows if row["variable"] == name]
        for title, table in wording.narrow_tables(own_rows, scoring.quantity, scoring.rank_by, asked).items():
            print(end="\n" if position else "")
            print_rows(table, title=title)
            position += 1
        remarks[:0] = wording.legend(scores.sel(variable=name, forecast=own), scoring.quantity, scoring.rank_by)
        console.stdout.print(terminal_safe("\n".join(["", *remarks])), soft_wrap=not console.stdout.is_terminal)

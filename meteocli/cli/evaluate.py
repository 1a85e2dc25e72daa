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
        typer.Argument(metavar="FORECAST", help="Forecast files, or - for standard input. One model's are joined."),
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
    if style is TableFormat.table and not differences:
        _print_tables(verification, scores, rows, score or ())
    else:
        _print_rows(verification, scores, rows, score or (), style)
    enforce(conditions, rows)


def _read(path: str) -> "xr.Dataset":
    from meteocli.data import read
    from meteocli.data.files import display_name

    data = read(path)
    data.encoding["source"] = display_name(path)
    return data


def _print_tables(
    verification: "Verification", scores: "xr.Dataset", rows: Sequence["Row"], asked: Sequence[str]
) -> None:
    """A few narrow tables for each variable, and what they mean."""
    from meteocli.cli.console import stdout
    from meteocli.cli.tables import print_rows
    from meteocli.text import terminal_safe
    from meteocli.verify import wording

    for position, scoring in enumerate(verification.shown):
        name, own = scoring.quantity.name, [source.name for source in scoring.pairing.sources]
        if position:
            print()
        for title, table in wording.narrow_tables([r for r in rows if r["variable"] == name], scoring, asked).items():
            print_rows(table, title=title)
            print()
        remarks = [*wording.legend(scores.sel(variable=name, forecast=own), scoring), *wording.left_out(scoring)]
        stdout.print(terminal_safe("\n".join(remarks)), soft_wrap=not stdout.is_terminal)


def _print_rows(
    verification: "Verification", scores: "xr.Dataset", rows: Sequence["Row"], asked: Sequence[str], style: TableFormat
) -> None:
    """One table, with the remarks on standard error."""
    from meteocli.cli.console import note
    from meteocli.cli.tables import print_rows
    from meteocli.verify import wording
    from meteocli.verify.rows import difference_rows

    if verification.request.differences:
        rows = wording.differences(difference_rows(scores), asked, narrow=style is TableFormat.table)
    elif style is TableFormat.markdown:
        rows = wording.brief(rows, asked)
    print_rows(rows, style)
    for scoring in verification.shown:
        if any(counts.total() for counts in scoring.left_out):
            note("\n".join(f"{scoring.quantity.name}: {remark}" for remark in wording.left_out(scoring)))

"""Write a manual page for meteocli and for each of its commands, from the command line's own help."""

import inspect
from pathlib import Path

import typer

from meteocli import __version__
from meteocli.cli.commands import app

EXIT_STATUS = "0 done, 1 bad data or a failed run, 2 bad usage."


def escape(text):
    escaped = " ".join(text.split()).replace("\\", r"\e").replace("-", r"\-")
    return r"\&" + "".join(c if c.isascii() else rf"\[u{ord(c):04X}]" for c in escaped)


def entries(title, rows):
    return [f".SH {title}", *(f".TP\n.B {escape(name)}\n{escape(text)}" for name, text in rows)] if rows else []


def page(name, command, see_also):
    context = typer.Context(command, info_name=name, help_option_names=["-h", "--help"])
    summary, *paragraphs = inspect.cleandoc(command.help).split("\n\n")
    records = [
        (p.param_type_name, record) for p in command.get_params(context) if (record := p.get_help_record(context))
    ]
    commands = [(sub, child.get_short_help_str(200)) for sub, child in getattr(command, "commands", {}).items()]
    title = name.replace(" ", "-")
    lines = [
        f'.TH {title.upper()} 1 "" "meteocli {__version__}" "meteocli manual"',
        ".SH NAME",
        rf"{escape(title)} \- {escape(summary)}",
        ".SH SYNOPSIS",
        f".B {name}",
        escape(" ".join(command.collect_usage_pieces(context))),
        ".SH DESCRIPTION",
        "\n.PP\n".join(escape(paragraph) for paragraph in (summary, *paragraphs)),
        *entries("ARGUMENTS", [record for kind, record in records if kind == "argument"]),
        *entries("OPTIONS", [record for kind, record in records if kind == "option"]),
        *entries("COMMANDS", commands),
        ".SH EXIT STATUS",
        EXIT_STATUS,
        ".SH SEE ALSO",
        ",\n".join(f".BR {other} (1)" for other in see_also),
    ]
    return "\n".join(lines) + "\n"


def pages():
    root = typer.main.get_command(app)
    texts = {
        f"meteocli-{name}.1": page(f"meteocli {name}", child, ["meteocli"]) for name, child in root.commands.items()
    }
    return texts | {"meteocli.1": page("meteocli", root, [name.removesuffix(".1") for name in texts])}


if __name__ == "__main__":
    for file_name, text in pages().items():
        Path(__file__).with_name(file_name).write_text(text)

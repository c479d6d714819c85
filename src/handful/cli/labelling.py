"""The commands that get labels: label and suggest."""

import sys
from contextlib import closing
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from handful.cli import options as opt
from handful.cli.terminal import finding_lines, say, say_json, say_lines
from handful.errors import count
from handful.options import Options

commands = typer.Typer()

_Label = Annotated[str | None, Option(metavar="COL", help="The column of labels, if not named label. It may be new.")]
_Task = Annotated[str | None, Option(metavar="NAME", help="classify, multilabel (several an example) or regress.")]
_Encoder = Annotated[list[str] | None, Option(metavar="NAME", help="As for fit. Repeat to combine.")]
_OPTIONS = ("use", "ignore", "series", "window", "task", "effort", "encoder", "seed")


@commands.command()
def label(
    context: typer.Context,
    data: opt.Examples,
    output: Annotated[
        Path | None, Option("-o", "--output", metavar="FILE", help="The table of answers; else DATA.labels.csv.")
    ] = None,
    classes: Annotated[str, Option(metavar="A,B,C", help="Classes to start with.", show_default=False)] = "",
    label: _Label = None,
    task: _Task = None,
    use: opt.Use = None,
    ignore: opt.Ignore = None,
    series: opt.Series = None,
    window: opt.Window = None,
    effort: opt.Effort = Options.effort,
    encoder: _Encoder = None,
    seed: opt.Seed = Options.seed,
    port: Annotated[int, Option(metavar="N", help="0 takes any free port.")] = 8100,
    host: Annotated[str, Option(metavar="ADDRESS", help="Any but loopback requires a token.")] = "127.0.0.1",
    token: Annotated[
        str | None, Option(metavar="TEXT", envvar="HANDFUL_TOKEN", help="What the link must hold; else one is made.")
    ] = None,
    browser: Annotated[bool, Option(help="Open the page, if run from a terminal.")] = True,
) -> None:
    """Label examples in the browser, the most useful first."""
    from handful.checks.rows import unreadable
    from handful.encoders.catalogue import lineups
    from handful.labelling.answers import Answers, default_path
    from handful.labelling.handover import fit_command
    from handful.labelling.source import Source
    from handful.report.summary import input_lines
    from handful.web.labelling import Desk, make_app
    from handful.web.running import run_server

    source = Source.read(data, label, Options(**{name: context.params[name] for name in _OPTIONS}))
    lineups(source.data, source.options)  # a wrong name is refused now, and not in the background
    answers = Answers(source, output or default_path(data), [name for name in classes.split(",") if name.strip()])

    def tally() -> str:
        return f"{len(answers.state.labels):,} of {count(len(source.data), 'example')}, in {answers.path}"

    def announce(link: str) -> None:
        lines = [*input_lines(source.data.schema), *finding_lines(source.findings + unreadable(source.data))]
        if answers.strays:
            lines.append(("skipped", f"Left out {count(answers.strays, 'answer')} for examples that {data} now lacks."))
        say_lines([*lines, ("Labelled", tally())])
        say(f"Label at {link} (Ctrl+C stops it; every answer is saved at once)")
        sys.stdout.flush()
        if browser and sys.stdout.isatty():
            typer.launch(link)

    with closing(Desk(answers)) as desk:
        run_server(lambda access: make_app(desk, access), host, port, token, announce)
    if answers.path.exists():
        say_lines([("Labelled", tally()), ("Next", fit_command(answers))])


@commands.command()
def suggest(
    context: typer.Context,
    data: opt.Examples,
    number: Annotated[int, Option("-n", "--number", metavar="N", help="How many examples.")] = 20,
    output: Annotated[Path, Option("-o", "--output", metavar="FILE", help="The table to write.")] = Path("next.csv"),
    label: _Label = None,
    task: _Task = None,
    use: opt.Use = None,
    ignore: opt.Ignore = None,
    series: opt.Series = None,
    window: opt.Window = None,
    effort: opt.Effort = Options.effort,
    encoder: _Encoder = None,
    seed: opt.Seed = Options.seed,
    json: opt.Json = False,
) -> None:
    """Write the unlabelled examples that are most worth labelling next."""
    from handful.labelling.suggesting import check_output, suggest

    check_output(output, data)
    found = suggest(data, number, label=label, **{name: context.params[name] for name in _OPTIONS})
    found.save(output)
    if json:
        say_json({"ids": found.ids, "by_model": found.by_model, "findings": list(map(asdict, found.findings))})
        return
    how = f"the doubt of a model of {count(found.labelled, 'label')}" if found.by_model else "coverage alone"
    picked = f"{len(found.rows):,} of {count(found.unlabelled, 'unlabelled example')}, by {how}"
    say_lines([*finding_lines(found.findings), ("Picked", picked), ("Saved", f"{output}, most useful first")])

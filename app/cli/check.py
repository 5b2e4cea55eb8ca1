from pathlib import Path
from typing import Annotated, Literal

import typer


def check(
    body: Annotated[
        Path, typer.Option(metavar="FILE", help="The description, or - for standard input.")
    ],
    template: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="The template. Default: this checkout's, if it has one."),
    ] = None,
    title: Annotated[
        str | None, typer.Option(metavar="TEXT", help="The pull request's title.")
    ] = None,
    base: Annotated[
        str | None,
        typer.Option(metavar="REF", help="What the change is from. Default: the default branch."),
    ] = None,
    form: Annotated[
        Literal["text", "json"],
        typer.Option("--format", case_sensitive=False, help="How to print the result."),
    ] = "text",
) -> None:
    """Check a pull request's description against the template.

    Exit status 0: it passes. 1: something is missing. 2: it could not be checked.
    """
    from app.cli.check_run import run

    raise typer.Exit(run(body, template, title, base, form))

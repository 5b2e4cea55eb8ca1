from typing import Annotated, Literal

import typer


def review(
    url: Annotated[
        str | None, typer.Argument(help="A pull request to review instead of this checkout.")
    ] = None,
    base: Annotated[
        str | None,
        typer.Option(metavar="REF", help="What to compare with. Default: the default branch."),
    ] = None,
    head: Annotated[
        str | None,
        typer.Option(metavar="REF", help="A commit to review. Default: the working tree."),
    ] = None,
    staged: Annotated[
        bool, typer.Option("--staged", help="Review what is staged, by default against HEAD.")
    ] = False,
    model: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="provider:model, or none. Default: ALLY_MODEL."),
    ] = None,
    focus: Annotated[
        str, typer.Option(metavar="TEXT", help="Questions, or what to look at most closely.")
    ] = "",
    estimate: Annotated[
        bool, typer.Option("--estimate", help="Print the likely cost, and call no model.")
    ] = False,
    form: Annotated[
        Literal["text", "markdown", "json", "sarif"],
        typer.Option("--format", case_sensitive=False, help="How to print the report."),
    ] = "text",
) -> None:
    """Review this checkout's changes, or a pull request.

    Exit status 0: nothing blocks. 1: a finding blocks. 2: it could not all be reviewed.
    """
    from app.cli.local.run import Options, run

    raise typer.Exit(run(Options(url, base, head, staged, model, focus, estimate, form)))

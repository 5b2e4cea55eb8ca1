from pathlib import Path
from typing import Annotated

import typer


def init(
    template: Annotated[
        bool,
        typer.Option(
            "--template", help="Also write a pull request template, with strict settings."
        ),
    ] = False,
    action: Annotated[
        bool, typer.Option("--action", help="Also write a workflow that runs Ally with no server.")
    ] = False,
) -> None:
    """Write a commented .github/ally.yml in this checkout. No file is overwritten."""
    from app.config.load import checkout_root
    from app.config.write import scaffold

    try:
        for line in scaffold(checkout_root(Path.cwd()), template=template, action=action):
            typer.echo(line)
    except OSError as error:
        typer.echo(f"{error.filename}: {error.strerror}", err=True)
        raise typer.Exit(2) from None

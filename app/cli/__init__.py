"""The `ally` command. Each command imports its work when it runs, so that `--help` is quick."""

import pkgutil
from importlib import import_module

import typer

cli = typer.Typer(
    help="Ally reviews pull requests, one exact commit at a time.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


@cli.callback()
def _root() -> None:
    pass


for _found in pkgutil.iter_modules(__path__):
    _module = import_module(f"app.cli.{_found.name}")
    _command = getattr(_module, _found.name, None)
    if isinstance(_command, typer.Typer):
        cli.add_typer(_command, name=_found.name)
    elif _command is not None:
        cli.command(context_settings=getattr(_module, "CONTEXT", None))(_command)

"""`ally concurrency`."""

from enum import StrEnum
from typing import Annotated

import typer

# So that -1 reaches the limit's own check, and is not taken for an option.
CONTEXT = {"ignore_unknown_options": True}


class Format(StrEnum):
    text = "text"
    json = "json"


FormatOption = Annotated[Format, typer.Option("--format", case_sensitive=False)]
Installation = Annotated[
    int | None, typer.Option(min=1, max=2**63 - 1, metavar="ID", help="Only this installation.")
]


def concurrency(
    limit: Annotated[
        str | None, typer.Argument(metavar="[N]", help="Reviews at once for each installation.")
    ] = None,
    installation: Installation = None,
    reset: Annotated[
        bool, typer.Option("--reset", help="Go back to the limit for all, or ALLY_CONCURRENCY.")
    ] = False,
    output: FormatOption = Format.text,
) -> None:
    """Show or set how many reviews run at once. A change applies at once, and stops nothing."""
    import json
    from dataclasses import asdict

    from app.admin import gates
    from app.admin.console import deployment
    from templates import phrase

    with deployment() as (settings, database):
        if limit is not None and reset:
            raise gates.RefusedError("Give a limit or --reset, not both.")
        known = {gate.installation_id for gate in database.read_now(gates.list_gates)}
        if limit is not None:
            database.write_now(gates.set_limit, gates.parse_limit(limit), installation or 0)
        elif reset:
            database.write_now(gates.reset_limit, installation or 0)
        if installation:
            shown = [database.read_now(gates.gate_of, installation, settings.concurrency)]
        else:
            shown = database.read_now(gates.list_gates, settings.concurrency)
    if output == Format.json:
        typer.echo(json.dumps([asdict(gate) for gate in shown], indent=2))
        return
    for gate in shown:
        if gate is shown[0] or gate.source == "installation" or gate.running or gate.waiting:
            repeats = gate is not shown[0] and gate.why_lower == shown[0].why_lower
            typer.echo(phrase("operate.md", "gate", gate=gate, explain=not repeats))
    if limit and installation and installation not in known:
        note = phrase("operate.md", "unknown_installation", installation_id=installation)
        typer.echo(note, err=True)

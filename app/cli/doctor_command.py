"""`ally doctor`."""

import typer


def doctor() -> None:
    """Check the set-up, and give the fix for each problem. Exit 1 if there is one."""
    import asyncio

    from app.cli.doctor.examine import examine

    raise typer.Exit(0 if asyncio.run(examine(typer.echo)) else 1)

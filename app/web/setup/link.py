"""The one-time link that a server with no App prints."""

import sys

from app.runtime import Runtime
from app.web.setup import claim
from templates import render


def announce(runtime: Runtime, port: int) -> None:
    """Printed, not logged: no log level may hide it, and the log masks tokens."""
    settings = runtime.settings
    token = runtime.database.write_now(claim.new_link)
    host = "localhost" if settings.host in ("0.0.0.0", "::") else settings.host
    own = f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
    link = f"{(settings.public_url or own).rstrip('/')}/setup/start?token={token}"
    words = render("pages/setup/link.txt", link=link, guessed=settings.public_url is None)
    print(f"\n{words}\n", file=sys.stderr, flush=True)

"""The real server against the fake GitHub: a pull request with a bug, then its fix."""

import tempfile
from pathlib import Path

from rich.console import Console
from rich.markdown import Markdown
from rich.panel import Panel
from rich.text import Text

from tests.support.github import FakeGitHub
from tests.support.server import ProcessServer

PRICES = """\
def total(items):
    return sum(item.price * item.quantity for item in items)
"""
CHECKOUT = """\
from shop.prices import total


def charge(card, basket):
    card.charge(total(basket.items))
"""
TAXED = """\
def total(items, tax_rate):
    subtotal = sum(item.price * item.quantity for item in items)
    return round(sub_total * (1 + tax_rate), 2)
"""
FIXED = {
    "shop/prices.py": TAXED.replace("sub_total", "subtotal"),
    "shop/checkout.py": CHECKOUT.replace("basket.items", "basket.items, basket.tax_rate"),
}

console = Console()


def show(title, body):
    console.print(Panel(Markdown(body) if console.is_terminal else Text(body), title=Text(title)))


def show_thread(pr):
    show("Ally's report", pr.reviews[-1].body)
    for comment in pr.review_comments:
        show(f"Ally, on {comment.path}", comment.body)
    for name in ("Ally description", "Ally review"):
        console.print(f"Check {name!r} on {pr.head[:7]}: {pr.check(name).conclusion}")


def main():
    with (
        tempfile.TemporaryDirectory() as folder,
        FakeGitHub(Path(folder) / "github") as github,
        ProcessServer(github, Path(folder) / "data", {}) as ally,
    ):
        files = {"shop/__init__.py": "", "shop/prices.py": PRICES, "shop/checkout.py": CHECKOUT}
        repo = github.create_repo("example/shop", files)

        console.rule("A pull request adds tax. It misspells a name and breaks a caller.")
        body = "Totals now include tax, at a rate that the caller gives."
        pr = repo.open_pull({"shop/prices.py": TAXED}, title="Add tax to totals", body=body)
        ally.settle()
        show_thread(pr)

        console.rule("The author pushes the fix.")
        pr.push(FIXED, "Fix the name and pass the rate")
        ally.settle()
        show_thread(pr)


if __name__ == "__main__":
    main()

"""Makes the README's pictures again: `python -m bench.dashboard.pictures`."""

import re
import tempfile
from pathlib import Path

from markdown_it import MarkdownIt

from bench.dashboard.sample import fill
from tests.demo import CHECKOUT, PRICES, TAXED
from tests.support.browser import chromium
from tests.support.github import FakeGitHub
from tests.support.model import StubModel
from tests.support.server import ADMIN_TOKEN, ProcessServer

IMAGES = Path(__file__).parents[2] / "docs" / "images"
COMMENT = """
<!doctype html>
<style>
body {{ margin: 0; padding: 12px; color: #1f2328; font: 14px/1.5 Helvetica, Arial, sans-serif; }}
article {{ border: 1px solid #d1d9e0; border-radius: 6px; overflow: hidden; }}
header {{ padding: 8px 16px; border-bottom: 1px solid #d1d9e0; background: #f6f8fa; }}
main {{ padding: 0 16px; }}
p, ul, details, table {{ margin: 0 0 16px; }}
ul {{ padding-left: 2em; }}
ul ul {{ margin: 0; }}
li + li {{ margin-top: .25em; }}
h2 {{ padding-bottom: .3em; border-bottom: 1px solid #d1d9e0; }}
h2, h3 {{ margin: 24px 0 16px; line-height: 1.25; }}
h2:first-child {{ margin-top: 16px; }}
h3 {{ font-size: 1.25em; }}
hr {{ height: .25em; margin: 24px 0; border: 0; background: #d1d9e0; }}
sub {{ position: relative; bottom: -.25em; font-size: 75%; }}
sub {{ line-height: 0; vertical-align: baseline; }}
code {{ padding: .2em .4em; border-radius: 6px; background: #eff1f3; font-size: 85%; }}
code {{ font-family: "Liberation Mono", monospace; }}
a {{ color: #0969da; }}
</style>
<article><header><b>{login}</b> reviewed</header><main>{body}</main></article>
"""


def photograph(browser, login: str, markdown: str, path: Path) -> None:
    """A review in GitHub's style, which keeps line breaks and shortens a commit to a link."""
    body = MarkdownIt(options_update={"breaks": True}).enable("table").render(markdown)
    body = re.sub(r"(?<=: )([0-9a-f]{7})[0-9a-f]{33}\b", r"<a href><code>\1</code></a>", body)
    page = browser.new_page(viewport={"width": 820, "height": 100}, device_scale_factor=1.5)
    page.set_content(COMMENT.format(login=login, body=body))
    page.screenshot(path=path, full_page=True)


def report(browser, folder: Path) -> None:
    """What the analyzers, with no model, say of the demo's pull request."""
    with FakeGitHub(folder / "github") as github, ProcessServer(github, folder, {}) as ally:
        files = {"shop/__init__.py": "", "shop/prices.py": PRICES, "shop/checkout.py": CHECKOUT}
        pr = github.create_repo("example/shop", files).open_pull({"shop/prices.py": TAXED})
        ally.settle()
    photograph(browser, github.app.bot.login, pr.reviews[-1].body, IMAGES / "report.png")


def dashboard(browser, folder: Path) -> None:
    """The overview, on made-up reviews. Only the checklist calls the model."""
    with FakeGitHub(folder / "github") as github, StubModel() as stub:
        model = stub.env | {"ALLY_MODEL": "openai-chat:sample-data"}
        with ProcessServer(github, folder, model | {"ALLY_SWEEP_INTERVAL": 0}) as ally:
            ally.database.write_now(fill, 900)
            page = browser.new_page(
                viewport={"width": 1120, "height": 100},
                extra_http_headers={"Authorization": f"Bearer {ADMIN_TOKEN}"},
            )
            page.goto(ally.url)
            page.screenshot(path=IMAGES / "dashboard.png", full_page=True)


if __name__ == "__main__":
    with chromium() as started:
        for picture in (report, dashboard):
            with tempfile.TemporaryDirectory() as scratch:
                picture(started, Path(scratch))

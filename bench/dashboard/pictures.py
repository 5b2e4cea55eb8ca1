"""Makes the README's pictures again: `python -m bench.dashboard.pictures`."""

import tempfile
from pathlib import Path

from markdown_it import MarkdownIt

from bench.dashboard.sample import fill
from tests.demo import CHECKOUT, PRICES, TAXED
from tests.support.browser import chromium
from tests.support.github import FakeGitHub
from tests.support.server import ADMIN_TOKEN, ProcessServer

IMAGES = Path(__file__).parents[2] / "docs" / "images"
COMMENT = """
<style>
body {{ margin: 0; padding: 12px; color: #1f2328; font: 14px/1.5 Helvetica, Arial, sans-serif; }}
article {{ border: 1px solid #d1d9e0; border-radius: 6px; overflow: hidden; }}
header {{ padding: 8px 16px; border-bottom: 1px solid #d1d9e0; background: #f6f8fa; }}
main {{ padding: 0 16px; }}
h2 {{ padding-bottom: .3em; border-bottom: 1px solid #d1d9e0; }}
h2, h3 {{ margin: 16px 0 10px; }}
code {{ padding: .2em .4em; border-radius: 6px; background: #eff1f3; font-size: 95%; }}
a {{ color: #0969da; }}
</style>
<article><header><b>{login}</b> reviewed</header><main>{body}</main></article>
"""


def report(browser, folder: Path) -> None:
    """What the analyzers, with no model, say of the demo's pull request."""
    with FakeGitHub(folder / "github") as github, ProcessServer(github, folder, {}) as ally:
        files = {"shop/__init__.py": "", "shop/prices.py": PRICES, "shop/checkout.py": CHECKOUT}
        pr = github.create_repo("example/shop", files).open_pull({"shop/prices.py": TAXED})
        ally.settle()
        body = MarkdownIt(options_update={"breaks": True}).render(pr.reviews[-1].body)
    page = browser.new_page(viewport={"width": 820, "height": 100}, device_scale_factor=1.5)
    page.set_content(COMMENT.format(login=github.app.bot.login, body=body))
    page.screenshot(path=IMAGES / "report.png", full_page=True)


def dashboard(browser, folder: Path) -> None:
    """The overview, on made-up reviews. Nothing calls the model that it names."""
    with FakeGitHub(folder / "github") as github:
        model = {"ALLY_MODEL": "openai-chat:sample-data", "OPENAI_BASE_URL": github.url}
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

"""An operator's two questions, in a browser: why is there no review, and what did it cost?"""

import csv
import io
from decimal import Decimal
from typing import get_args

from playwright.sync_api import expect

from app.store import reviews
from app.store.records import Hold, PullRef
from tests.support.server import ADMIN_TOKEN
from tests.support.sweep import sweep
from tests.support.thread import BODY, conclusion

expect.set_options(timeout=30_000)

# Dollars for a million input tokens, and for a million output tokens.
PRICES = {"gpt-4.1": (Decimal(2), Decimal(8)), "gpt-4.1-mini": (Decimal("0.4"), Decimal("1.6"))}
SETTINGS = {
    "widgets": "review: {exempt: {labels: [skip]}}",
    "manual": "review: {auto: false}",
    "gated": "description: {gate_review: true}",
}
BUTTONS = {
    "draft": "Review now",
    "paused": "Resume",
    "manual": "Review now",
    "dormant": "Review now",
    "description": "Review anyway",
    "commits": "Fetch again",
}


def button(scope, label):
    return scope.get_by_role("button", name=label, exact=True)


def search(page, typed="", status=""):
    page.get_by_role("link", name="Pull requests", exact=True).click()
    page.get_by_label("Repository, pull request or URL").fill(typed)
    page.get_by_label("Status").select_option(status)
    button(page, "Search").click()
    page.wait_for_url("**/pulls?*")
    return page.locator("tbody tr")


def one_for_each_hold(github, ally, repos):
    def open_pull(repo, title, **details):
        files = {f"{title}.py": "value = 1\n"}
        return repos[repo].open_pull(files, title=title, **{"body": BODY} | details)

    held = {"dormant": open_pull("older", "dormant")}
    repos["older"].install()
    ally.settle()
    sweep(ally)
    held["draft"] = open_pull("widgets", "draft", draft=True)
    held["manual"] = open_pull("manual", "manual")
    held["description"] = open_pull("gated", "description", body="")
    held["paused"] = open_pull("widgets", "paused")
    ally.settle()
    held["paused"].comment("/ally pause", by="maintainer")
    ally.settle()
    held["paused"].push({"paused.py": "value = 2\n"})
    ally.settle()
    outage = github.fail("GET", r"/info/refs$", 500, times=None)
    held["commits"] = open_pull("widgets", "commits", labels=["skip"])
    ally.settle()
    outage.clear()
    return held


def reviews_of(ally, pr):
    return len(ally.database.read_now(reviews.history, PullRef(0, pr.repo.id, pr.number)))


def act_on_every_hold(page, ally, held):
    assert set(held) == set(get_args(Hold))
    assert set(search(page, status="unreviewed").locator(".title").all_inner_texts()) == set(held)
    for hold, pr in held.items():
        earlier, rows = reviews_of(ally, pr), search(page, status=hold)
        expect(rows.locator(".title")).to_have_text([hold])
        button(rows, BUTTONS[hold]).dblclick()
        expect(page.get_by_role("status")).to_be_visible()
        ally.settle()
        expected = ("skipped", 0) if hold == "commits" else ("success", 1)
        assert (conclusion(pr), reviews_of(ally, pr) - earlier) == expected, hold
    expect(search(page, status="unreviewed")).to_contain_text(["Exempt by its label"])


def dollars_in(cells):
    return [Decimal(text.lstrip("$")) for text in cells.all_inner_texts()]


def cost_of(requests):
    each = (zip(it.usage, PRICES[it.model], strict=True) for it in requests)
    return sum(tokens * price for pairs in each for tokens, price in pairs) / 10**6


def compare_spend(page, model):
    # The checklist asks each model once, and the spend leaves that out.
    pings = [it for it in model.requests if "Reply with OK." in it.prompt]
    assert sorted(it.model for it in pings) == sorted(PRICES)
    model.requests[:] = [it for it in model.requests if it not in pings]
    digit, paid = Decimal("0.0001"), cost_of(model.requests)
    page.get_by_role("link", name="Spend", exact=True).click()
    expect(page.locator("#models tbody .title")).to_have_text([f"openai:{it}" for it in PRICES])
    shown, for_reviews, questions = dollars_in(page.locator(".tile .value", has_text="$"))
    assert abs(shown - paid) <= digit / 2 and shown == for_reviews + questions
    assert abs(questions - cost_of(model.asked("answer"))) < digit < questions
    page.get_by_text("As a table").click()
    for table in ("#days", "#repositories", "#models"):
        *rows, total = dollars_in(page.locator(f"{table} .sum"))
        assert sum(rows) == total == shown
    tokens = sum(sum(it.usage) for it in model.requests)
    expect(page.locator("#models .total [data-label=Tokens]")).to_have_text(f"{tokens:,}")

    with page.expect_download() as download:
        page.get_by_role("link", name="Download CSV").click()
    rows = [*csv.DictReader(io.StringIO(download.value.path().read_text("utf-8-sig")))]
    assert abs(sum(Decimal(it["cost_dollars"]) for it in rows) - paid) < len(rows) * digit / 100
    assert sum(int(it["requests"]) for it in rows) == len(model.requests)

    expect(page.locator("#lenses .figure")).to_contain_text("0 of 1")
    page.get_by_role("link", name="org/gated").first.click()
    expect(page.locator("#lenses")).to_contain_text("No finding was settled")
    its_own = [it for it in model.requests if "description.py" in it.prompt]
    assert abs(dollars_in(page.locator("#models .total .sum"))[0] - cost_of(its_own)) <= digit / 2


def keep_the_focus(page, ally, model, pr):
    page.clock.install()
    page.get_by_role("link", name="Queue", exact=True).click()
    expect(page.locator("#state")).to_contain_text("Refreshes")
    focused = button(page.locator("#scheduled"), "Run now").first
    focused.focus()
    model.fail(401)
    pr.push({"draft.py": "value = 3\n"})
    ally.settle()
    page.clock.run_for(5000)
    expect(page.locator("#failed")).to_contain_text("provider refused")
    expect(focused).to_be_focused()

    model.reset()
    button(page.locator("#failed"), "Retry").dblclick()
    expect(page.get_by_role("status")).to_contain_text("The job")
    ally.settle()
    assert conclusion(pr) == "success"


def test_every_wait_is_found_and_ended_and_the_spend_is_what_the_model_counted(
    page, github, model, start_ally
):
    repos = {
        name: github.create_repo(f"org/{name}", {".github/ally.yml": settings})
        for name, settings in SETTINGS.items()
    }
    models = {
        "ALLY_MODEL": "openai-chat:gpt-4.1",
        "ALLY_FALLBACK_MODEL": "openai-chat:gpt-4.1-mini",
    }
    repos["older"] = github.create_repo("org/older", installed=False)
    # Nothing is tried again unless the operator asks.
    ally = start_ally(**model.env | models, ALLY_RETRY_DELAY=600)
    held = one_for_each_hold(github, ally, repos)
    page.goto(ally.url)
    page.get_by_label("Admin token").fill(ADMIN_TOKEN)
    button(page, "Sign in").click()

    act_on_every_hold(page, ally, held)

    pr = held["dormant"]
    model.finds("planted")
    pr.push({"dormant.py": "planted = 1\n"})
    ally.settle()
    pr.comment("/ally dismiss dormant.py:1 It is meant.", by="maintainer")
    pr.comment("/ally override The release cannot wait.", by="maintainer")
    model.raw("Not JSON", kind="answer", when=lambda asked: asked.model == "gpt-4.1")
    held["manual"].comment("@ally why is the value one?", by="maintainer")
    ally.settle()
    for typed in (f"org/older#{pr.number}", f"{pr.url}/files"):
        expect(search(page, typed)).to_contain_text(["by maintainer: The release cannot"])

    compare_spend(page, model)
    keep_the_focus(page, ally, model, pr)

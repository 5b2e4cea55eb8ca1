"""From an empty data folder to a first report and every action, in a browser."""

import re
import subprocess
from unittest import mock

from playwright.sync_api import expect

from app.web.setup.session import print_link
from tests.support.github import shapes
from tests.support.server import ADMIN_TOKEN, ProcessServer, outside_environment, until
from tests.support.thread import BODY

expect.set_options(timeout=30_000)


def press(scope, label):
    scope.get_by_role("button", name=label, exact=True).click()


def see(page, wanted):
    """A slow check is shown as unfinished, until a later load."""
    until(lambda: wanted(page.inner_text("main")) or not page.reload())


def set_up(page, github, server):
    link = re.search(r"http\S+token=\S+", "".join(server.output))[0]
    referrers = []
    page.on("request", lambda request: referrers.append(request.headers.get("referer", "")))
    page.goto(link)
    page.get_by_label("GitHub Enterprise Server").check()
    page.get_by_label("Its address").fill(github.url)
    page.get_by_label("An organisation").check()
    page.get_by_label("Its name").fill("org")
    page.get_by_label("Webhooks").check()
    page.get_by_label("public address").fill(server.url)
    press(page, "Continue")
    press(page, "Create the App on GitHub")
    page.get_by_role("link", name="Install on GitHub").click()
    expect(page.get_by_role("heading", name="Next steps")).to_be_visible()
    token = link.partition("=")[2]
    assert "".join(server.output + referrers).count(token) == 1


def cancel_and_retry(page, server, model, pr):
    model.hold()
    asked = len(model.requests)
    pr.push({"shop.py": "def total():\n    return 1\n"})
    model.wait_for(asked + 1)
    page.get_by_role("link", name="Queue").click()
    page.get_by_role("link", name="Pause").click()
    press(page.locator("#running tr", has=page.get_by_text(pr.head[:7])), "Cancel")
    server.settle()
    assert pr.check("Ally review").conclusion == "action_required"

    model.release()
    page.get_by_role("link", name="Pull requests").click()
    page.get_by_label("Status").select_option("failed")
    press(page, "Search")
    page.get_by_role("link", name=pr.title).click()
    press(page, "Retry")
    server.settle()
    assert pr.check("Ally review").conclusion == "success"


def change_a_limit(page):
    page.get_by_role("link", name="Overview").click()
    limit = page.get_by_label("Limit for org")
    row = page.locator("tr", has=limit)
    limit.fill("7")
    press(row, "Set")
    expect(row.locator("[data-label=Effective]")).to_have_text("7")
    press(row, "Reset")
    expect(row.locator("[data-label=Effective]")).to_have_text("2")


def forget_a_note(page, server, pr):
    pr.comment("/ally remember Prices are in cents.", by="maintainer")
    server.settle()
    page.get_by_role("link", name="Notes").click()
    press(page.locator("li", has_text="Prices are in cents."), "Forget")
    expect(page.get_by_text("No notes yet")).to_be_visible()


def mistype_the_answers(page, github, server):
    public, address = page.get_by_label("public address"), page.get_by_label("Its address")
    expect(public).to_have_value("http://ally.internal")
    expect(page.get_by_label("Webhooks")).to_be_checked()
    page.get_by_label("GitHub Enterprise Server").check()
    page.get_by_label("An organisation").check()
    page.get_by_label("Its name").fill("ogr/widgets")
    for field, typed, said in (
        (address, "https//git.example.com", "Give a web address"),
        (public, "http://0.0.0.0:3000", "Give a web address"),
        (public, f"{server.url}/ally", "Leave out the path"),
    ):
        address.fill(github.url)
        public.fill(server.url)
        field.fill(typed)
        press(page, "Continue")
        expect(page.get_by_role("alert")).to_contain_text(said)
        expect(field).to_have_value(typed)
    public.fill(server.url)
    press(page, "Continue")


def come_back_from_a_404(page):
    press(page, "Create the App on GitHub")
    expect(page.get_by_text("Not Found")).to_be_visible()
    page.go_back()
    expect(page.get_by_text("that ogr is an organisation")).to_be_visible()
    page.go_back()
    expect(page.get_by_label("Its name")).to_have_value("ogr/widgets")
    page.get_by_label("My personal account").check()
    press(page, "Continue")


def get_an_odd_reply(page):
    with mock.patch.object(shapes, "app", return_value={}):
        press(page, "Create the App on GitHub")
        expect(page.get_by_text("reply lacks the App")).to_be_visible()
    page.get_by_role("link", name="Start again").click()
    press(page, "Continue")


def replace_the_app(page, server):
    expect(page.get_by_text("It belongs to maintainer")).to_be_visible()
    page.goto(server.url)
    see(page, lambda text: "installed nowhere, and belongs to maintainer" in text)
    press(page, "Start again with another App")
    page.get_by_label("An organisation").check()
    page.get_by_label("Its name").fill("org")
    press(page, "Continue")
    press(page, "Create the App on GitHub")
    expect(page.get_by_text("It belongs to org")).to_be_visible()


def install_later(page, server):
    stale = page.context.browser.new_context(storage_state=page.context.storage_state()).new_page()
    stale.goto(page.url)
    page.goto(server.url)
    see(page, lambda text: "installed nowhere" in text)
    page.get_by_role("link", name="Install on GitHub").click()
    server.settle()
    see(page, lambda text: "deliveries arrive" in text and "Model: none is set" in text)
    press(stale, "Start again with another App")
    expect(stale.get_by_text("The App is installed, so it was kept")).to_be_visible()


def paste_the_commands(page):
    """With no key, so that the model that they name is not called."""
    settings = page.inner_text("#model").replace("=KEY", "=")
    script = f"{settings}\n{page.inner_text('#doctor')}"
    bare = outside_environment() | {"PATH": "/usr/bin:/bin"}
    said = subprocess.run(["sh", "-c", script], env=bare, capture_output=True, text=True).stdout
    assert "GitHub accepts the key" in said
    assert re.search("PROBLEM +Model: .*ANTHROPIC_API_KEY", said), said


def test_set_up_forgives(page, github, start_ally, capsys):
    repo = github.create_repo(installed=False)
    unset = dict.fromkeys([*github.env, "ALLY_ADMIN_TOKEN"])
    server = start_ally(**unset, ALLY_PUBLIC_URL="http://ally.internal")
    port = int(server.url.rpartition(":")[2])
    print_link(server.runtime, port)
    page.goto(server.url + re.search(r"/setup/start\S+", capsys.readouterr().err)[0])
    mistype_the_answers(page, github, server)
    come_back_from_a_404(page)
    get_an_odd_reply(page)

    server.stop()
    server = start_ally(**unset, PORT=port)
    print_link(server.runtime, port)
    press(page, "Create the App on GitHub")
    replace_the_app(page, server)
    install_later(page, server)
    paste_the_commands(page)
    pr = repo.open_pull({"a.py": "print(missing)\n"}, body=BODY)
    server.settle()
    assert len(pr.reviews) == 1

    server.stop()
    server = start_ally(**unset, PORT=port, ALLY_MODEL="anthropic:no-key")
    github.webhook_url = f"{server.url}/elsewhere"
    pr.comment("Thanks.", by="maintainer")
    server.settle()
    page.get_by_role("link", name="Open the dashboard").click()
    see(page, lambda text: "ANTHROPIC_API_KEY" in text and "latest delivery got HTTP 404" in text)


def test_the_last_pages_settings_work_in_a_dotenv_file(page, github, model, tmp_path):
    """The pasted key is wrong at first. Only the model's address comes from the environment."""
    repo, file = github.create_repo(installed=False), tmp_path / ".env"
    given = dict.fromkeys([*github.env, "ALLY_ADMIN_TOKEN"]) | {"ALLY_NO_ENV_FILE": ""}
    given["ANTHROPIC_BASE_URL"] = model.url
    with ProcessServer(github, tmp_path / "data", given, cwd=tmp_path) as server:
        set_up(page, github, server)
        file.write_text(page.inner_text("#model").replace("=KEY", "=a-pasted-key"))
    model.fail(401, times=None, message="Wrong key: a-pasted-key")

    given["PORT"] = server.url.rpartition(":")[2]
    with ProcessServer(github, tmp_path / "data", given, cwd=tmp_path) as server:
        page.get_by_role("link", name="Open the dashboard").click()
        see(page, lambda text: "Overview" in text and "Wrong key" in text)
        assert "a-pasted-key" not in page.content()
        page.get_by_role("link", name="Check again").click()
        expect(page.get_by_text("Code goes to that model’s provider")).to_be_visible()
        assert page.inner_text("#doctor").startswith(f"cd {tmp_path} && ")

        model.reset()
        pr = repo.open_pull({"shop.py": "total = 1\n"}, body=BODY)
        server.settle()
        assert pr.check("Ally review").conclusion == "success"
        assert "a-pasted-key" in str(model.asked("review")[0].headers)


def test_from_nothing_to_a_report_and_every_action(page, github, model, spawn_ally):
    repo = github.create_repo(installed=False)
    server = spawn_ally(**dict.fromkeys(github.env) | model.env)
    github.webhook_url = None
    set_up(page, github, server)

    title = "<img src=x> Add totals"
    pr = repo.open_pull({"shop.py": "def total():\n    return missing\n"}, title=title, body=BODY)
    until(lambda: pr.reviews)
    server.settle()
    assert "missing" in pr.reviews[0].body

    see(page, lambda text: "Every check passes" in text)
    page.get_by_role("link", name="Open the dashboard").click()
    see(page, lambda text: "Overview" in text and "Checklist" not in text)
    press(page, "Sign out")
    page.get_by_label("Admin token").fill(ADMIN_TOKEN)
    press(page, "Sign in")
    page.get_by_role("link", name="Pull requests").click()
    page.get_by_role("link", name=title).click()
    page.get_by_role("link", name="See the review").click()
    expect(page.locator("#findings")).to_contain_text("shop.py:2")
    expect(page.locator("img")).to_have_count(0)

    cancel_and_retry(page, server, model, pr)
    change_a_limit(page)
    forget_a_note(page, server, pr)
    press(page, "Sign out")
    expect(page.get_by_label("Admin token")).to_be_visible()
    assert page.goto(f"{server.url}/queue").status == 401
    assert not [line for line in server.output if "Traceback" in line]

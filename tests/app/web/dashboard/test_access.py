import re
import time
from unittest import mock

from app.jobs import listing
from app.web import auth
from app.web.dashboard import session
from app.web.server import create_app
from tests.support.browser import Visitor
from tests.support.server import ADMIN_TOKEN

BEARER = {"Authorization": f"Bearer {ADMIN_TOKEN}"}
OPEN = ("/sign-in", "/style.css", "/healthz", "/readyz", "/webhook", "/setup")
FOR_PROGRAMS = ("/sweep", "/webhook")


def routes_of(server):
    """Every route that the server has, so that a new one cannot escape these tests."""
    for route in create_app(server.runtime).router.routes():
        for action in ("retry", "cancel"):
            path = route.resource.canonical.replace("{action}", action)
            yield route.method, re.sub(r"\{\w+\}", "1", path)


def test_every_route_needs_the_token(ally):
    closed = {it for it in routes_of(ally) if not it[1].startswith(OPEN)}
    assert {("GET", "/"), ("GET", "/reviews/1"), ("POST", "/jobs/1/cancel")} <= closed
    for headers in (
        {},
        {"Authorization": "Bearer wrong"},
        {"Cookie": f"{session.COOKIE}=x.\xff.z"},
    ):
        for method, path in closed:
            answer = Visitor(ally.url).send(method, path, None, {"Origin": ally.url} | headers)
            assert answer.status == 401, (method, path)


def test_every_form_refuses_another_site(ally):
    operator = Visitor(ally.url).sign_in()
    forms = {path for method, path in routes_of(ally) if method == "POST"} - set(FOR_PROGRAMS)
    assert {"/sign-in", "/gates/1", "/notes/1/1/forget"} <= forms
    for headers in (
        {"Origin": "https://other.example"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {"Origin": ally.url, "Sec-Fetch-Site": "same-site"},
        {"Sec-Fetch-Site": "cross-site"},
        {},
    ):
        for path in forms:
            answer = operator.post(path, {"limit": 7, "token": ADMIN_TOKEN}, headers)
            assert (answer.status, "another site" in answer.text) == (403, True), (path, headers)
    assert ally.database.read_now(listing.gate_of, 1).configured == 2


def test_forms_work_behind_a_proxy_that_changes_the_host(start_ally):
    ally = start_ally(ALLY_PUBLIC_URL="https://ally.example.com/")
    outside = {"Origin": "https://ally.example.com"}
    answer = Visitor(ally.url).post("/sign-in", {"token": ADMIN_TOKEN}, outside)
    assert {"HttpOnly", "SameSite=Lax", "Secure"} <= set(answer.headers["Set-Cookie"].split("; "))
    assert ADMIN_TOKEN not in answer.headers["Set-Cookie"]


def test_the_bearer_header_works_too(ally):
    script = Visitor(ally.url)
    assert script.get("/", BEARER).status == 200
    assert script.post("/gates/0", {"limit": 5}, BEARER).status == 303
    assert ally.database.read_now(listing.gate_of, 0).configured == 5


def test_signing_in_leads_back_only_to_this_server(ally):
    visitor = Visitor(ally.url)
    asked = visitor.get("/reviews?outcome=failed").tags("input", name="then")[0]["value"]
    assert visitor.post("/sign-in", {"token": "wrong"}).status == 401
    assert not visitor.cookies
    form = {"token": f" {ADMIN_TOKEN}\n"}
    assert visitor.post("/sign-in", form | {"then": asked}).location == "/reviews?outcome=failed"
    for then in ("//other.example", "/\\other.example", "https://other.example", "/\t/other"):
        assert visitor.post("/sign-in", form | {"then": then}).location == "/"
    assert visitor.post("/sign-in", {"token": "a" * 20_000}).status == 413


def test_a_session_ends_with_time_and_with_its_token(start_ally):
    first = start_ally()
    with mock.patch.object(session, "time") as clock:
        clock.time.return_value = time.time() - session.SECONDS - 1
        assert Visitor(first.url).sign_in().get("/").status == 401
    operator = Visitor(first.url).sign_in()
    first.stop()
    for token, status in ((ADMIN_TOKEN, 200), ("a-new-token", 401)):
        server = start_ally(ALLY_ADMIN_TOKEN=token)
        assert operator.get(f"{server.url}/").status == status
        server.stop()


def test_with_no_token_it_is_closed_and_says_how_to_open_it(start_ally):
    visitor = Visitor(start_ally(ALLY_ADMIN_TOKEN=None).url)
    for answer in (
        visitor.get("/"),
        visitor.get("/queue", {"Authorization": "Bearer "}),
        visitor.post("/sign-in", {"token": ""}),
    ):
        assert (answer.status, "set ALLY_ADMIN_TOKEN" in answer.text) == (401, True)
    assert not visitor.cookies


def test_pages_load_only_the_stylesheet_and_the_queues_script(ally):
    operator = Visitor(ally.url).sign_in()
    for path in ("/", "/pulls", "/queue", "/spend", "/reviews", "/notes", "/sign-in"):
        answer = operator.get(path)
        policy = answer.headers["Content-Security-Policy"]
        assert answer.status == 200
        assert "default-src 'none'" in policy and "frame-ancestors 'none'" in policy
        scripts = [it.get("src") for it in answer.tags("script")]
        assert scripts == (["/queue.js"] if path == "/queue" else [])
        assert ("script-src" in policy) == bool(scripts) and "unsafe" not in policy
    (sheet,) = answer.tags("link", rel="stylesheet")
    assert Visitor(ally.url).get(sheet["href"]).headers.get_content_type() == "text/css"


def test_signing_out_ends_that_session_on_every_server(start_ally):
    first = start_ally()
    operator, colleague = Visitor(first.url).sign_in(), Visitor(first.url).sign_in()
    copied = {"Cookie": f"{session.COOKIE}={operator.cookies[session.COOKIE]}"}
    assert Visitor(first.url).get("/", copied).status == 200
    assert operator.post("/sign-out").status == 303
    assert Visitor(first.url).get("/", copied).status == 401
    first.stop()
    second = start_ally()
    assert Visitor(second.url).get("/", copied).status == 401
    assert colleague.get(f"{second.url}/").status == 200


def test_guesses_are_limited_and_shut_nobody_else_out(ally):
    def guess(token, sender):
        headers = {"Authorization": f"Bearer {token}", "X-Forwarded-For": sender}
        return Visitor(ally.url).get("/metrics", headers).status

    stranger, operator = Visitor(ally.url), Visitor(ally.url).sign_in()
    with mock.patch.object(auth, "time") as clock:
        clock.monotonic.return_value = 0
        wrong = [stranger.post("/sign-in", {"token": number}).status for number in range(11)]
        assert wrong == [401] * 10 + [429]
        refused = stranger.post("/sign-in", {"token": ADMIN_TOKEN})
        assert (refused.status, refused.headers["Retry-After"]) == (429, "60")
        assert "Try again in 60 seconds" in refused.text
        for method, path in (("GET", "/"), ("GET", "/metrics"), ("POST", "/sweep")):
            assert stranger.send(method, path, None, BEARER).status == 429
        assert (operator.get("/").status, guess(ADMIN_TOKEN, "192.0.2.1")) == (200, 200)

        # A sender chooses what stands before the proxy's own entry, and its place in a /64.
        varied = [guess(number, f"192.0.2.{number}, 2001:db8::{number}") for number in range(11)]
        assert varied == [401] * 10 + [429]
        crowd = [guess("wrong", f"198.51.100.{number}") for number in range(81)]
        assert crowd == [401] * 80 + [429]
        assert (guess(ADMIN_TOKEN, "192.0.2.1"), guess(ADMIN_TOKEN, "192.0.2.2")) == (200, 429)

        clock.monotonic.return_value = 60
        assert stranger.sign_in().get("/").status == 200

from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from app.settings import Settings
from app.web.setup.manifest import FormError, creation_url, read_form

FAIR = {"name": "Ally", "public_url": "https://ally.example.com"}


def choose(**form):
    return read_form(FAIR | form, Settings.model_construct(), "http://localhost:3000")


@pytest.mark.parametrize(
    ("typed", "api", "site"),
    [
        ("git.example.com", "https://git.example.com/api/v3", "https://git.example.com"),
        ("HTTPS://Git.Example.com/api/v3/", "https://git.example.com/api/v3", None),
        ("http://git.lan:8080/acme?tab=1", "http://git.lan:8080/api/v3", "http://git.lan:8080"),
        ("acme.ghe.com", "https://api.acme.ghe.com", "https://acme.ghe.com"),
        ("https://github.com/acme", "https://api.github.com", "https://github.com"),
    ],
)
def test_a_server_as_people_type_it(typed, api, site):
    chosen = choose(github="enterprise", server=typed)
    assert chosen.api_url == api
    assert creation_url(chosen, "s") == f"{site or api[:-7]}/settings/apps/new?state=s"


@pytest.mark.parametrize(
    "typed", ["acme", "@acme", "acme/", "https://github.com/acme", "github.com/orgs/acme/people"]
)
def test_an_organisation_as_people_type_it(typed):
    url = creation_url(choose(owner="org", organisation=typed), "s")
    assert url == "https://github.com/organizations/acme/settings/apps/new?state=s"


def test_the_webhooks_own_address_is_not_doubled():
    assert choose(public_url="https://a.example/webhook/").public_url == "https://a.example"


def test_only_an_enterprise_server_reaches_a_private_address():
    private = {"public_url": "http://10.0.0.5:3000"}
    assert choose(github="enterprise", server="git.example.com", **private).public_url
    with pytest.raises(FormError):
        choose(**private)


@pytest.mark.parametrize(
    ("form", "field"),
    [
        ({"name": " "}, "name"),
        ({"name": "a" * 35}, "name"),
        ({"owner": "org"}, "organisation"),
        ({"owner": "org", "organisation": "Acme Ltd"}, "organisation"),
        ({"github": "enterprise"}, "server"),
        ({"github": "enterprise", "server": "ftp://git.example.com"}, "server"),
        ({"owner": "org", "organisation": "https//github.com/acme"}, "organisation"),
        ({"github": "enterprise", "server": "https:/git.example.com"}, "server"),
        ({"public_url": ""}, "public_url"),
        ({"public_url": "https://user:word@a.example"}, "public_url"),
        ({"public_url": "localhost:3000"}, "public_url"),
        ({"public_url": "http://[::1]:3000"}, "public_url"),
        ({"public_url": "http://laptop.local"}, "public_url"),
    ],
)
def test_a_mistake_names_its_field(form, field):
    with pytest.raises(FormError) as caught:
        choose(**form)
    assert list(caught.value.mistakes) == [field]


_PIECES = [*"/:@[].#?%\\ \0é℀-", "http://", "xn--", "a", "99999", "::1", "github.com"]


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.lists(st.sampled_from(_PIECES), max_size=7).map("".join))
def test_any_text_is_taken_or_refused(text):
    for form in (
        {"github": "enterprise", "server": text},
        {"owner": "org", "organisation": text},
        {"public_url": text},
    ):
        with suppress(FormError):
            assert creation_url(choose(**form), "s").endswith("/settings/apps/new?state=s")

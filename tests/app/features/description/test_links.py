import pytest

from tests.support.repos import LocalRepo

TRACKERS = [
    {"prefix": "BLO", "url": "https://tracker.example/{key}"},
    {"prefix": "OPS-", "url": "https://ops.example/?id={number}"},
]


def test_each_key_in_title_branch_or_description_is_linked_once(check, folder):
    LocalRepo(folder, branch="fix/blo-7_retry")
    template = "Name a key, such as BLO-1.\n"
    body = f"{template}\nRefs BLO-20742, `OPS-9` and BLO-3. Not XBLO-4 or UTF-8. <!-- BLO-5 -->"
    result = check(body, template, "--title", "[BLO-3] Retry", settings={"trackers": TRACKERS})
    assert [tuple(link.values()) for link in result["links"]] == [
        ("BLO-3", "https://tracker.example/BLO-3"),
        ("BLO-7", "https://tracker.example/BLO-7"),
        ("BLO-20742", "https://tracker.example/BLO-20742"),
        ("OPS-9", "https://ops.example/?id=9"),
    ]


@pytest.mark.parametrize(
    ("body", "linked"),
    [
        ("Fixes #12", True),
        ("See acme/shop#12.", True),
        ("For [the crash](https://github.com/acme/shop/issues/12).", True),
        ("Refs BLO-9", True),
        ("Done.\n\nWrite Fixes #123 here.", False),
        ("Done. <!-- #12 -->", False),
        ("Done.\n```\nframe #12\n```", False),
        ("The border is now `#333`, see https://example.org/page#12", False),
    ],
)
def test_a_linked_issue_can_be_required(problems, body, linked):
    settings = {"require": {"linked_issue": True}, "trackers": TRACKERS}
    found = problems(body, "Write Fixes #123 here.", settings=settings)
    assert found == ([] if linked else [("no-linked-issue", "")])


@pytest.mark.parametrize(
    ("body", "kind"),
    [
        ("Closes #12 AC2", "closes-partial"),
        ("Closes #12 **AC2** (the gate).", "closes-partial"),
        ("FIXES: #12 (part 1 of 3)", "closes-partial"),
        ("Partially fixes #12.", "closes-partial"),
        ("Resolves #12 (partially)", "closes-partial"),
        ("Closes #12\n\n- AC1 remains open in #12.", "closes-partial"),
        ("Closes #12. The backoff remains tracked\nin #12.", "closes-partial"),
        ("Fixes #12. We should keep #12 open for the docs.", "closes-partial"),
        ("This does not fix #12.", "closes-negated"),
        ("It won’t fully resolve GH-12", "closes-negated"),
        ("This doesn't close [#12](https://example.org) yet", "closes-negated"),
        ("Closes #12", None),
        ("Fixes #12: the socket remains open after a partial write.", None),
        ("Fixes #12, partial writes were lost.", None),
        ("Closes #12. AC1 remains open in #13.", None),
        ("Closes #12 (part 3 of 3)", None),
        ("Closes #12 AC4, the last one.", None),
        ("Refs #12 AC2. AC1 remains open in #12.", None),
        ("This not only fixes #12 but speeds it up.", None),
        ("It did not work before. Fixes #12", None),
        ("I changed `Closes #12 AC2` to a reference.", None),
        ("Done.\n```\ndoes not fix #12\n```\n<!-- does not fix #12 -->", None),
    ],
)
def test_closing_keywords(check, body, kind):
    result = check(body)
    assert result["ok"]
    assert [(a["kind"], a["about"]) for a in result["advice"]] == ([(kind, "#12")] if kind else [])


def test_a_closing_warning_offers_refs_and_can_be_turned_off(run_check, check):
    assert "Refs acme/shop#12" in run_check(body="Does not fix acme/shop#12").stdout
    assert check("Does not fix #12", settings={"closing_keywords": False})["advice"] == []

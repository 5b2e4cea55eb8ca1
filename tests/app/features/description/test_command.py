import pytest

from templates import FOLDER
from tests.support.repos import LocalRepo, Symlink

STARTER = (FOLDER / "starter/pull_request_template.md").read_text()
SAID = "Retries the upload once."


def required(name):
    return f"## {name} (required)\n"


@pytest.mark.parametrize(
    "paths",
    [
        [".github/PULL_REQUEST_TEMPLATE.md", "pull_request_template.md"],
        ["Pull_Request_Template.txt", "docs/pull_request_template.md"],
        ["docs/PULL_REQUEST_TEMPLATE", "src/pull_request_template.md"],
        [".github/pull_request_template.md", ".github/PULL_REQUEST_TEMPLATE/bug.md"],
        ["docs/PULL_REQUEST_TEMPLATE/bug.md", "docs/PULL_REQUEST_TEMPLATE/README.md"],
    ],
)
def test_the_template_is_found_where_github_finds_it(check, folder, monkeypatch, paths):
    LocalRepo(folder).write({paths[0]: required("First"), paths[1]: required("Other"), "a/b": ""})
    monkeypatch.chdir(folder / "a")
    result = check(SAID)
    assert result["template"]["label"] == paths[0]
    assert [problem["paste"] for problem in result["problems"]] == ["## First (required)"]


def test_the_most_similar_template_is_used(check, folder):
    LocalRepo(folder).write(
        {
            ".github/pull_request_template.md": "## Summary\n",
            ".github/PULL_REQUEST_TEMPLATE/bug.md": "## Summary\n## Cause\n" + required("Proof"),
            ".github/PULL_REQUEST_TEMPLATE/feature.md": "## Summary\n" + required("Design"),
        }
    )
    result = check(f"## Summary\n{SAID}\n## Cause\nA reset.")
    assert result["template"]["label"].endswith("bug.md")
    assert [problem["about"] for problem in result["problems"]] == ["Proof (required)"]
    assert check(f"## Summary\n{SAID}")["ok"]


def test_a_link_out_of_the_checkout_is_no_template(check, folder, tmp_path):
    (tmp_path / "private.md").write_text(required("Secret"))
    LocalRepo(folder).write({"pull_request_template.md": Symlink(tmp_path / "private.md")})
    assert check(SAID)["template"] is None


def test_without_a_template_any_own_text_passes(problems):
    assert problems(SAID) == []
    assert problems(" \n") == [("empty-body", "")]


def test_pasting_what_is_offered_passes_the_strict_starter(check, folder):
    (folder / ".github").mkdir()
    (folder / ".github/ally.yml").write_bytes((FOLDER / "starter/strict.yml").read_bytes())
    assert not check(STARTER, STARTER)["ok"]
    offered = [problem["paste"] for problem in check(SAID, STARTER)["problems"]]
    assert len(offered) == 7
    assert check("".join(f"{line}\n\n{SAID}\n\n" for line in offered), STARTER)["ok"]


def test_the_line_to_paste_keeps_its_link(check):
    box = "I agree to the [**terms**](https://example.org/terms)"
    assert check(SAID, f"* [ ] {box} <!-- ask us -->")["problems"][0]["paste"] == f"- [x] {box}"


def test_an_answer_typed_into_a_comment_is_pointed_out(run_check, folder):
    (folder / "pull_request_template.md").write_text("## Summary (required)\n<!-- Say why. -->")
    assert "hidden" in run_check(body=f"Refs #1\n## Summary\n<!-- {SAID} -->").stdout
    assert "hidden" not in run_check(body="Refs #1\n## Summary\n<!-- Say why. -->").stdout


FORM = (
    "## Notes for operators (optional)\n## Type\n- [ ] Fix\n- [ ] Feature\n"
    "## Checklist\n- [ ] I added tests\n- [ ] CI is green\n- [ ] I blogged (optional)\n"
)


@pytest.mark.parametrize(
    ("require", "expected"),
    [
        ({}, []),
        ({"sections": ["notes"]}, [("empty-section", "Notes for operators (optional)")]),
        ({"sections": ["Rollback"]}, [("missing-section", "Rollback")]),
        ({"boxes": ["CI green"]}, [("unticked-box", "CI is green")]),
        ({"boxes": ["I told support"]}, [("unticked-box", "I told support")]),
        ({"all_boxes": True}, [("unticked-box", "I added tests"), ("unticked-box", "CI is green")]),
        ({"min_words": 4}, []),
        ({"min_words": 5}, [("too-short", "4")]),
    ],
)
def test_a_repository_can_require_more(problems, require, expected):
    body = f"{SAID}\n{FORM}".replace("[ ] Fix", "[x] Fix")
    assert problems(body, FORM, settings={"require": require}) == expected


@pytest.mark.parametrize(
    ("title", "body", "kind"),
    [
        ('Revert "Add retries"', "", "revert"),
        ("revert: add retries", "", "revert"),
        ("Undo retries", "Reverts acme/shop#4", "revert"),
        ("Release: 2.0", "", "title-prefix"),
        ("Revert to polling when the socket drops", "", None),
    ],
)
def test_exemptions(check, title, body, kind):
    exempt = {"exempt": {"title_prefixes": ["release:"]}}
    result = check(body, STARTER, "--title", title, settings=exempt)
    assert (result["exemption"] or {}).get("kind") == kind
    assert result["ok"] == bool(kind)


def test_the_text_form_says_what_to_paste(run_check, folder):
    (folder / "pull_request_template.md").write_text("- [ ] I signed the \x1b[31mCLA")
    done = run_check(body=SAID)
    assert done.exit_code == 1
    assert r"    - [x] I signed the \x1b[31mCLA" in done.stdout.splitlines()


@pytest.mark.parametrize(
    ("body", "arguments", "settings", "cause"),
    [
        ("é".encode("utf-16"), [], "", "not UTF-8"),
        ("a" * 65_537, [], "", "limit is 65,536"),
        (SAID, ["--template", "absent.md"], "", "absent.md: No such file"),
        (SAID, [], "description:\n  enabeld: true", "ally.yml:2"),
        (SAID, [], "description:\n  rules:\n    title_pattern: '(feat'", "unclosed group"),
        (SAID, [], "description:\n  rules:\n    tests_with_source: true", "not a git checkout"),
    ],
    ids=["utf-16", "long", "no-template", "typo", "pattern", "no-git"],
)
def test_bad_input_is_refused_by_name(run_check, folder, body, arguments, settings, cause):
    (folder / ".github").mkdir()
    (folder / ".github/ally.yml").write_text(settings)
    done = run_check(*arguments, body=body)
    assert (done.exit_code, done.stdout) == (2, "")
    assert cause in done.stderr

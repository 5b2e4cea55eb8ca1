import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from app.config.model import Requirements
from app.features.description import filling, markdown, template
from app.features.description.filling import fill
from tests.app.features.description.cases import CASES

GUIDE = "I have read the contributor guide"
SAID = "Retries the upload once."


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["id"])
def test_labelled_case(problems, case):
    found = problems(case["body"], case["template"], "--title", case["title"])
    expected = case["expect"]["problems"]
    assert len(found) == len(expected)
    for one in expected:
        assert any(k == one["kind"] and one["about"].lower() in a.lower() for k, a in found)


@pytest.mark.parametrize(
    "heading",
    [
        "Test plan\n=========",
        "<h3>Test plan</h3>",
        "<details><summary>Test plan</summary>\n",
        "<b>Test plan</b>\n",
        "__Test plan:__",
        "* **Test plan** (how you checked)",
        "🧪 **Test plan**",
        "## :test_tube: Test plan ##",
        "## 2️⃣ TEST PLAN",
        "### 3.1 Test-plan [required]",
        "## Test plan - required",
        "##Test plan",
        "##\xa0Test plan",
        "\ufeff## Ｔｅｓｔ plan",
        "## Test plans",
        "## Test plan and results",
        "**Test plan:** ran it twice\n<!--",
        "## Test plan: ran it twice\n<!--",
    ],
)
def test_a_heading_matches_however_it_is_written(problems, heading):
    assert problems(f"{heading}\n{SAID}", "## Test plan (required)\n") == []


@pytest.mark.parametrize(
    "answer",
    [
        "![](https://example.org/a.png)",
        '<img src="https://example.org/a.png">',
        "| case | result |\n|-|-|\n| upload | ok |",
        "Ran it by hand\n-",
        "Ran it by hand\n\n---",
        "**None**",
        "- [ ] Try it on a phone",
        "<!-- hint --> by hand",
        "手動で確認",
        "👍",
        "TBD once the staging server is back",
    ],
)
def test_own_text(problems, answer):
    form = "## Test plan (required)\n\n| case | result |\n|-|-|\n| | |\n\n## Notes\n\nNone\n"
    assert problems(f"{SAID}\n\n## Test plan\n\n{answer}\n", form) == []


@pytest.mark.parametrize(
    "left",
    [
        "Say how you checked the change, step by step.",
        "_say how you checked\nthe change, step by step_",
        "| case | result |\n|---|---|\n|  |  |",
        "### By hand\n\n**On Linux**\n\n1.\n2.\n\n...\n\n<br>",
        "<!-- never closed\n\nran it",
        "- [ ]",
        "TBD",
        "- _To do._\n- `WIP`",
    ],
)
def test_not_own_text(problems, left):
    form = (
        "## Test plan (required)\n\nSay how you checked the\nchange, step by step.\n\n"
        "| case | result |\n|-|-|\n| | |\n"
    )
    found = problems(f"{SAID}\n\n## Test plan\n\n{left}\n", form)
    assert found == [("empty-section", "Test plan (required)")]


@pytest.mark.parametrize(
    ("section", "demanded"),
    [
        ("## Risks [Required]", True),
        ("## Required: risks", True),
        ("## Risks <!-- mandatory -->", True),
        ("## Risks\n\n_(REQUIRED)_", True),
        ("## Risks\n<!-- List them, if any. This section is required. -->", True),
        ("## Risks\nThis is a required section.", True),
        ("## Test plan\n<!-- A test plan is required. -->", True),
        ("## 影響範囲（必須）", True),
        ("## Descripción", True),
        ("## Summary\n<!-- Describe it, with any optional flags. -->", True),
        ("## Summary\n<!-- Do not delete this section, even if it is short. -->", True),
        ("## Why is this change required?", False),
        ("## Risks\n<!-- Is a migration required? -->", False),
        ("## Risks\n<!-- Required for schema changes. -->", False),
        ("## Risks\n- Licence of copied code: <!-- Mandatory -->\n- Other:", False),
        ("## Summary\n- What:\n- Ticket: <!-- optional -->", True),
        ("## Risks (not required)", False),
        ("## Summary (if applicable)", False),
        ("## Summary\n<!-- Optional. -->", False),
        ("## Changes\n<!-- Delete this section if there are none. -->", False),
        ("## Summary\n<!-- Delete if not applicable. -->", False),
        ("## Migration\n<!-- Say if a migration is required. -->", False),
        ("## Changeset", False),
    ],
)
def test_which_sections_are_demanded(problems, section, demanded):
    found = problems(f"## Notes\n{SAID}", f"{section}\n\n## Notes")
    assert [kind for kind, _ in found] == ["missing-section"] * demanded


@pytest.mark.parametrize(
    ("boxes", "demanded"),
    [
        ("- [ ] I've read and accept the terms", True),
        ("1. [ ] Did you read the guide?", True),
        ("+ [ ] I checked if there are other open pull requests for this", True),
        ("- [ ] **Required:** the changelog has an entry", True),
        ("- [ ] The changelog has an entry <!-- required -->", True),
        ("Please check if you meet these:\n- [ ] I agree to the licence", True),
        ("<!-- If you're unsure, just ask. -->\n- [ ] I agree to the licence", True),
        ("Tick each box when done.\n- [ ] I agree to the licence", True),
        ("## Legal\n- [ ] I agree to the licence\n\nAdd screenshots, if any.", True),
        ("## Checks (required)\n- [ ] New settings are documented", True),
        ("- [ ] I agree to the licence (optional)", False),
        ("- [ ] I have read the migration notes,\n  if the schema changed", False),
        ("- [ ] Read-only mode still works", False),
        ("- [ ] I checked for duplicate code", False),
        ("- [ ] CI is green (required)", False),
        ("For new features:\n- [ ] I have read the design guide", False),
        ("## Reviewer checklist\n- [ ] I have read the diff", False),
        ("## Optional\n### Legal\n- [ ] I agree to the licence", False),
    ],
)
def test_which_boxes_are_demanded(problems, boxes, demanded):
    found = problems(f"{SAID}\n\n{boxes}", boxes)
    assert [kind for kind, _ in found] == ["unticked-box"] * demanded


@pytest.mark.parametrize(
    ("written", "answered"),
    [
        (f"1) [X] {GUIDE}", True),
        (f"> - [x] {GUIDE}", True),
        (f"- [ x] {GUIDE}", True),
        (f"-[x] {GUIDE}", True),
        (f"- [N/A] {GUIDE}", True),
        (f"- ~~[ ] {GUIDE}~~", True),
        (f"- ~{GUIDE}~", True),
        (f"- [ ] <del>{GUIDE}</del>", True),
        (f"- [ ] {GUIDE} (not applicable)", True),
        ("- [x] Read the contributing guidelines", True),
        (f"- [] {GUIDE}", False),
        (f"- [ ] {GUIDE}\n- [x] I have read the style guide", False),
        (f"<!--\n- [x] {GUIDE}\n-->", False),
        (f"`- [x] {GUIDE}`", False),
        (GUIDE, False),
    ],
)
def test_answering_a_box(problems, written, answered):
    found = problems(f"{SAID}\n\n{written}", f"- [ ] {GUIDE}")
    assert found == ([] if answered else [("unticked-box", GUIDE)])


def test_similar_boxes_do_not_answer_for_each_other(problems):
    form = "- [ ] I have read the security policy\n- [ ] I have read the privacy policy"
    found = problems("- [x] I have read the privacy policy", form)
    assert found == [("unticked-box", "I have read the security policy")]


def test_each_question_needs_its_own_answer(problems):
    question = "## {}\nPick one.\n- [ ] Yes\n- [{}] No\n"
    form = question.format("Breaking?", " ") + question.format("Migration?", " ")
    assert problems(question.format("Migration?", "x"), form) == [("no-choice", "Breaking?")]


@pytest.mark.parametrize(
    ("options", "chosen"),
    [
        ("- [x] Bug fix", True),
        ("- [ ] Feature\n- [x] Refactoring", True),
        ("- [ ] Feature\n### Other\n- [x] Refactoring", True),
        ("- [ ] Feature\n## How I checked\n- [x] Ran it by hand", False),
        ("- [ ] Bug fix (nothing breaks)\n- [x] ~~Feature~~", False),
    ],
)
def test_choosing(problems, options, chosen):
    form = "## PR type\n- [ ] Bug fix (nothing breaks)\n- [ ] Feature"
    found = problems(f"{SAID}\n## PR type\n{options}", form)
    assert found == ([] if chosen else [("no-choice", "PR type")])


def test_a_heading_is_answered_through_its_subheadings(problems):
    form = "## Description\n### What\n### Why\n## Notes\n"
    assert problems(form.replace("### Why", f"### Why\n{SAID}"), form) == []
    assert problems(form + SAID, form) == [("empty-section", "Description")]


def test_deleting_the_other_options_answers_a_list(problems):
    form = "## Area (required)\n<!-- Delete any that do not apply. -->\n- api\n- web\n"
    assert problems(f"{SAID}\n## Area\n- web", form) == []
    assert problems(f"{SAID}\n{form}", form) == [("empty-section", "Area (required)")]


def test_free_text_stands_in_for_a_core_description_only(problems):
    assert problems("Fix a typo in the guide.", "## Summary") == []
    assert problems("word " * 20, "## Summary\nRequired.") == [("missing-section", "Summary")]
    strict, risks = "## Summary\n## Risks (required)", "\n## Risks\nNone"
    assert problems("word " * 20 + risks, strict) == []
    assert problems("word " * 19 + risks, strict) == [("missing-section", "Summary")]


@pytest.mark.parametrize(
    ("guidance", "boxes", "demanded"),
    [
        ("<!-- Choose one. -->", 2, True),
        ("Select at least one of the following:\n<!-- Use an x. -->", 2, True),
        ("Pick one area (the closest).", 2, True),
        ("Tick the one that fits best.", 2, True),
        ("Select one option, so that the right reviewers see it.", 2, True),
        ("<!-- Choose one. -->", 1, False),
        ("### Type of change", 1, False),
        ("<!-- For the title's prefix, choose one. -->", 2, False),
        ("<!-- Pick one colleague to try it. -->", 2, False),
        ("<!-- Start with a verb. Choose one: add, fix, drop. -->", 2, False),
        ("<!-- Start with a verb. Choose one:\n- add\n- fix\n-->", 2, False),
    ],
)
def test_a_choice_is_among_two_or_more_boxes(problems, guidance, boxes, demanded):
    form = "\n".join(["## Area", guidance, *["- [ ] Server", "- [ ] Client"][:boxes]])
    assert [kind for kind, _ in problems(f"{SAID}\n{form}", form)] == ["no-choice"] * demanded


@pytest.mark.parametrize(
    ("opening", "closing"),
    [
        (
            "This is an auto-generated comment: release notes by coderabbit.ai",
            "end of auto-generated comment: release notes by coderabbit.ai",
        ),
        (
            "This is an auto-generated description by cubic.",
            "End of auto-generated description by cubic.",
        ),
        ("CURSOR_SUMMARY", "/CURSOR_SUMMARY"),
        ("greptile_comment", "/greptile_comment"),
        ("ELLIPSIS_HIDDEN", "ELLIPSIS_HIDDEN"),
        ("start pr-codex", "end pr-codex"),
        ("devin-review-badge-begin", "devin-review-badge-end"),
        ("readthedocs-preview my-docs start", "readthedocs-preview my-docs end"),
        ("codesmith:footer", "/codesmith:footer"),
        ("Reviewable:start", "Reviewable:end"),
        (
            "Macroscope's pull request summary starts here",
            "Macroscope's pull request summary ends here",
        ),
    ],
)
def test_another_bots_block_is_not_the_authors(problems, opening, closing):
    form = "## Summary\n<!-- What and why? -->\n"
    block = f"<!-- {opening} -->\n## Summary by a bot\n* Adds a retry.\n<!-- {closing} -->\n"
    assert problems(form + block, form) == [("empty-body", "")]
    assert problems(form + block + SAID, form) == []
    one_line = f"<!-- {opening} -->Adds a retry.<!-- {closing} -->"
    assert problems(form + one_line, form) == [("empty-body", "")]
    assert problems(f"{form}\n{SAID} {one_line}", form) == []


def test_where_a_bots_block_has_no_closing_marker(problems):
    form = "## Summary\n"
    signed = "## Summary by Sourcery\n\nAdds a retry.\n\nTests:\n- Cover it.\n\n"
    assert problems(form + signed, form) == [("empty-body", "")]
    assert problems(signed + form + SAID, form) == []
    for subheading in ("### Tests", "**Tests:**"):
        body = form + signed.replace("Tests:", subheading)
        assert problems(body, form) == [("empty-body", "")]
    assert problems(f"{signed}### Summary\n{SAID}", form) == []
    assert problems(f"{form}<!-- CURSOR_SUMMARY -->\n{SAID}", form) == []
    assert problems(f"## Summary by module\n{SAID}", form) == []


def test_a_bots_closing_keyword_still_gets_advice(check):
    body = f"{SAID}\n<!-- CURSOR_SUMMARY -->\nDoes not fix #12.\n<!-- /CURSOR_SUMMARY -->"
    assert [advice["kind"] for advice in check(body)["advice"]] == ["closes-negated"]


@pytest.mark.parametrize("noise", ["- " * 30_000 + "a", "[" * 60_000, ">" * 60_000, "<![x[ " * 99])
def test_deep_nesting_hides_nothing_after_it(problems, noise):
    assert problems(f"{noise}\n\n## Risks\nNone", "## Risks (required)") == []


PIECES = st.sampled_from(
    [
        *("# ", "## Summary", "**", "~~", "`", "```", "- ", "- [ ] ", "- [x] ", "1. ", "> ", "  "),
        *("\n", "\n", "\n\n", "---", "|", "<!--", "-->", "<b>", "</h2>", "<details>", "<![", "&"),
        *("[", "](", ")", ":", "(required)", "Type of change", GUIDE, "N/A", "é", "概要", "\t"),
    ]
)
DOCUMENTS = st.lists(PIECES, max_size=25).map("".join)


def filled(form, body):
    return fill(template.parse(form, Requirements()), markdown.read(body))


@settings(derandomize=True, max_examples=400, deadline=None)
@given(DOCUMENTS)
def test_an_untouched_template_is_always_empty(form):
    assert filling.is_empty(filled(form, form))


@settings(derandomize=True, max_examples=200, deadline=None)
@given(DOCUMENTS, DOCUMENTS)
def test_line_endings_and_a_byte_order_mark_change_nothing(form, body):
    def saved(text):
        return "\ufeff" + text.replace("\n", "\r\n")

    assert filling.unmet_requirements(
        filled(saved(form), saved(body))
    ) == filling.unmet_requirements(filled(form, body))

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
    assert [kind for kind, _ in problems(SAID, section)] == ["missing-section"] * demanded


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


def test_twenty_words_stand_in_for_a_core_description_only(problems):
    assert problems("word " * 20, "## Summary") == []
    assert problems("word " * 19, "## Summary") == [("missing-section", "Summary")]
    assert problems("word " * 20, "## Summary\nRequired.") == [("missing-section", "Summary")]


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

import json
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from app.commands.parse import Command, parse, parse_all

SLUG = "example-reviewer"
HEAD = "9f2c41d7b6e05a38c1d4f7a2b9e6c3d08a5f1e74"
CASES = Path(__file__).parents[2] / "cases" / "mentions.jsonl"
SHARED = [json.loads(line) for line in CASES.read_text(encoding="utf-8").splitlines()]

PLAIN_REVIEWS = [
    "@example-reviewer review",
    "@Example-Reviewer[bot]: review",
    "@ally PTAL",
    "PTAL @ally",
    "Please review, @ally.",
    "Ready for another review @ally",
    "Requesting a review from @ally",
    "I'd like @ally to review this.",
    "Can @ally review this?",
    "@ally take another look",
    "@ally can you review this?",
    "@ally could you please have another look at this PR? Thanks!",
    "@ally would you mind reviewing the latest changes?",
    "@ally mind taking a look?",
    "Hey @ally, would you be able to review this one?",
    "@ally please do another round of review",
    "@ally please provide a thorough review of this PR",
    "@ally can I get a review?",
    "@ally if CI is green please review",
    "cc @ally for review",
    "@ally /review",
    "@ally review https://github.com/o/r/pull/12 at your convenience",
    "@ally review\n\nCan you confirm the previous findings are resolved?",
    "@ally @maintainer please review",
    "**@ally** review",
    "**@ally review**",
    "_@ally_, *please* re‑review",
    "## @ally review",
    "- rebased\n- @ally rereview",
    "@ally\u00a0review",
    "\ufeff/ally  REVIEW  ",
    "@ally\nreview",
    "@ally `review`",
    "@ally reveiw",
    "@ally re review",
    "[@ally](https://github.com/apps/ally) review",
    "<!-- agent:request --> @ally review",
    "<details><summary>Request</summary>\n@ally review\n</details>",
    "Tests pass now. /ally review",
    "@ally fixed, please re-review",
    "@ally all three are addressed. Take another look when you get a chance.",
    "@ally this is ready for review",
    "Not sure I got everything @ally can you check again?",
    "@ally review once more please",
    "@ally review: fixed the typo",
    "@ally review. This PR focuses on logging, and fixes the focus ring.",
    "@ally review. Is there anything blocking?",
    "@ally review. Please report explicitly whether any Critical or Important issue remains.",
    "@ally review\n\n@maintainer could you approve the workflow run?",
    "> Is the lock released?\n\nIt is now. @ally review",
    "@ally review\n\n```\nwhy did this fail?\n```",
    "@ally review, run 18234567890 was flaky",
    "@ally review. The limit is now 1000000 rows.",
    "@ally review against base 47ffd5e",
    "@ally please re-review, rebased onto main at 47ffd5e",
    "@ally re-review; the old head 47ffd5e is gone",
    "@ally review. Main is now 47ffd5e.",
    "@ally review the changes since 47ffd5e",
    "Fixed the first point in 47ffd5e. @ally review",
    "> head is now 47ffd5e\n\n@ally review",
]

SHAS = [
    ("@ally review 1234567", "1234567"),
    ("@ally review head `20481936`", "20481936"),
    ("@ally review deadbeef", "deadbeef"),
    ("@ally review commit 9F2C41D", "9f2c41d"),
    (f"@ally please review this PR at its exact head ({HEAD})", HEAD),
    (f"@ally review\n\nHead: {HEAD}\nBase: 47ffd5e", HEAD),
    (f"@ally review\n\n- Base SHA: 47ffd5e\n- Head SHA: `{HEAD}`", HEAD),
    ("@ally review 47ffd5e..9f2c41d", "9f2c41d"),
    ("@ally review from 47ffd5e to 9f2c41d", "9f2c41d"),
    ("@ally re-review (47ffd5e → 9f2c41d)", "9f2c41d"),
    ("@ally re-review. Previous head 47ffd5e, new head 9f2c41d.", "9f2c41d"),
    ("The head is now 9f2c41d. @ally PTAL", "9f2c41d"),
    ("@ally take a look at 9f2c41d", "9f2c41d"),
    (f"@ally review [this commit](https://github.com/o/r/pull/3/commits/{HEAD})", HEAD),
    ("@ally head 9f2c41d has been awaiting review for 3.1h with no report -- automated", "9f2c41d"),
]

FOCUSED = [
    ("@ally review the error handling in `db.py`", "the error handling in `db.py`"),
    ("@ally review for SQL injection", "for SQL injection"),
    ("@ally I need a review of the auth changes", "of the auth changes"),
    ("@ally review: locking order", "locking order"),
    ("@ally review, especially the migration", "especially the migration"),
    ("@ally can you review this? Is the cache safe to share?", "Is the cache safe to share?"),
    ("Can two workers claim one row? @ally review", "Can two workers claim one row?"),
    ("@ally review. Make sure that no token is logged.", "Make sure that no token is logged."),
    (
        "@ally don't worry about the docs, just review the parser",
        "the parser",
    ),
    (
        "@ally review\n\n### Focus\n\n- the lease\n- the retry budget\n\n### Done\n\n- renamed it",
        "Focus\n\n- the lease\n\n- the retry budget",
    ),
    (
        "@ally review\n\nI renamed the flag. Review focus: the two passes now overlap. "
        "I think that is safe.\n\nAll tests pass.",
        "Review focus: the two passes now overlap. I think that is safe.",
    ),
    (
        "@ally review\n\n1. Bumped it.\n2. The latch can hang. Tell me if it needs a bound.",
        "2) The latch can hang. Tell me if it needs a bound.",
    ),
]

QUESTIONS = [
    "@ally why did you dismiss this?",
    "@ally should I override this?",
    "@ally can you dismiss h5b2w?",
    "@ally override?",
    "@ally remember, this is a draft",
    "@ally did you review the migration?",
    "@ally override of this method is intended, see the base class",
    "@ally remember when this used to block?",
    "@ally track down where the handle leaks",
    "@ally help me understand the second finding",
    "@ally retry logic here looks unbounded, is it?",
    "@ally config loading happens twice, right?",
    "@ally review failed, why?",
    "@ally explain the first finding",
    "@ally is this thread-safe",
    "@ally don't you think the caller checks that?",
    "@ally this is a false positive: the caller holds the lock.",
    "@ally thanks, but the value cannot be null there.",
    "Why is this Critical, @ally?",
    "Thanks @ally. What would the fix look like?",
    "/ally how do I silence this?",
    "@ally これはなぜ重大ですか？",
]

NOTHING = [
    "",
    "@ally don't override",
    "@ally please do not review this yet",
    "@ally no need to re-review, it is only a typo",
    "@ally review not needed",
    "@ally this is not ready for review",
    "@ally override is not needed",
    "@ally never dismiss these",
    "Don't ask @ally to review drafts.",
    "I asked @ally to review this yesterday.",
    "Waiting for @ally to review.",
    "@ally reviewed this yesterday",
    "@ally is right about the lock",
    "@ally's review was useful",
    "As @ally noted, please review the docs.",
    "Why did @ally flag this?",
    "Thanks @ally. @maintainer please review.",
    "@ally thanks! Please review, @maintainer.",
    "@ally good catch, fixed in 9f2c41d",
    "@ally 👍",
    "@ally forget it",
    "cc @ally",
    "Addressing @ally review feedback",
    "After the @ally review, I renamed it.",
    "To bypass: /ally override reason",
    "When the provider is down, comment:\n\n/ally override provider down",
    'Comment "@ally review" to start one.',
    "You can comment /ally override followed by a reason.",
    "If CI is still stuck, /ally override hotfix",
    "- /ally override <reason>",
    "- [ ] @ally review",
    "| Command |\n| --- |\n| /ally pause |",
    "~~@ally review~~",
    "    @ally review",
    "<code>@ally review</code>",
    "<blockquote>\n\n@ally override now\n\n</blockquote>",
    "<!--\n\n@ally review\n\n-->",
    "> earlier\n@ally override lazily quoted",
    "![@ally review](shot.png)",
    "See https://example.com/@ally review",
    "Does the /ally route need a token?",
    "@\u200bally review",
    "@example-reviewer-two review",
    "dismiss, this is fine",
]

OTHERS = [
    ("@ally full review", Command(action="review", full=True)),
    ("@ally please do a full re-review", Command(action="review", full=True)),
    ("@ally review 9f2c41d from scratch", Command(action="review", sha="9f2c41d", full=True)),
    ("@ally that failed, retry", Command(action="retry")),
    ("@ally try again", Command(action="retry")),
    ("@ally could you re-run the review?", Command(action="retry")),
    ("@ally", Command(action="help")),
    ("/ally --help", Command(action="help")),
    ("/ally frobnicate", Command(action="help")),
    ("@ally overide hotfix", Command(action="help")),
    ("/ally track h5b2w", Command(action="help")),
    ("@ally show config", Command(action="config")),
    ("/ally settings", Command(action="config")),
    ("@ally pause", Command(action="pause")),
    ("@ally please stop reviewing this PR for now", Command(action="pause")),
    ("Done with the churn. @ally resume", Command(action="resume")),
    ("/ally notes", Command(action="notes")),
    ("/ally forget note #3", Command(action="forget", target="3")),
    (
        "/ally override: the provider is down",
        Command(action="override", text="the provider is down"),
    ),
    ("/ally override", Command(action="override")),
    (
        "@ally dismiss `H5B2W` — the caller checks it.\r\n\r\nSee `guard()`.",
        Command(action="dismiss", target="h5b2w", text="the caller checks it.\n\nSee `guard()`."),
    ),
    (
        "@ally dismiss prior:14dbace Critical 1 not a bug",
        Command(action="dismiss", target="prior:14dbace critical 1", text="not a bug"),
    ),
    (
        "/ally dismiss pkg/__init__.py:12 because it is generated",
        Command(action="dismiss", target="pkg/__init__.py:12", text="it is generated"),
    ),
    (
        "/ally dismiss `my docs/a.py:3` sample code",
        Command(action="dismiss", target="my docs/a.py:3", text="sample code"),
    ),
    ("@ally dismiss this is intended", Command(action="dismiss", text="this is intended")),
    ("False positive, @ally dismiss", Command(action="dismiss", text="False positive")),
    ("@ally track h5b2w #12", Command(action="track", target="h5b2w", text="#12")),
    (
        "@ally defer src/a.py:3 to o/r#12.",
        Command(action="track", target="src/a.py:3", text="o/r#12"),
    ),
    ("@ally track this in OPS-204", Command(action="track", text="OPS-204")),
    ("/ally remember that we vendor six", Command(action="remember", text="we vendor six")),
    (
        "/ally remember for src/**/db/** and *.sql: raw SQL is fine",
        Command(action="remember", text="raw SQL is fine", paths=("src/**/db/**", "*.sql")),
    ),
    (
        "/ally remember raw SQL is fine for `src/db/**`.",
        Command(action="remember", text="raw SQL is fine", paths=("src/db/**",)),
    ),
    (
        "/ally remember we use UTC for input/output",
        Command(action="remember", text="we use UTC for input/output"),
    ),
    (
        "/ally dismiss h5b2w trusted input\n/ally remember for tools/**: input is trusted",
        Command(
            action="dismiss",
            target="h5b2w",
            text="trusted input",
            remember="input is trusted",
            paths=("tools/**",),
        ),
    ),
    (
        "@ally dismiss h5b2w by design. Remember: ids are never reused.",
        Command(
            action="dismiss", target="h5b2w", text="by design.", remember="ids are never reused."
        ),
    ),
]


@pytest.mark.parametrize("case", SHARED, ids=lambda case: case["id"])
def test_example_mentions(case):
    command = parse(case["body"], SLUG)
    found = {"action": "none", "sha": None, "focus": False}
    if command:
        found = {"action": command.action, "sha": command.sha, "focus": bool(command.focus)}
    assert found == case["expect"], case["why"]


@pytest.mark.parametrize("body", PLAIN_REVIEWS)
def test_asks_for_the_current_head_and_nothing_more(body):
    assert parse(body, SLUG) == Command(action="review")


@pytest.mark.parametrize(("body", "sha"), SHAS)
def test_names_a_commit(body, sha):
    assert parse(body, SLUG) == Command(action="review", sha=sha)


@pytest.mark.parametrize(("body", "focus"), FOCUSED)
def test_focus_is_what_was_asked(body, focus):
    assert parse(body, SLUG) == Command(action="review", focus=focus)


@pytest.mark.parametrize("body", QUESTIONS)
def test_is_a_question(body):
    assert parse(body, SLUG).action == "question"


@pytest.mark.parametrize("body", NOTHING)
def test_asks_for_nothing(body):
    assert parse(body, SLUG) is None


@pytest.mark.parametrize(("body", "command"), OTHERS)
def test_other_commands(body, command):
    assert parse(body, SLUG) == command


def test_a_question_keeps_the_quote_and_code_that_it_is_about():
    body = "> The lock leaks.\n\n@ally even with this?\n\n```py\nwith lock: ...\n```\n<!-- x -->"
    text = parse(body, SLUG).text
    assert text == "> The lock leaks.\n\neven with this?\n\n```\nwith lock: ...\n```"


def test_in_a_findings_thread_dismiss_needs_no_handle():
    assert parse("Dismiss: test code", SLUG, in_thread=True) == Command(
        action="dismiss", text="test code"
    )
    for body in (
        "Dismiss this?",
        "I would dismiss this",
        "> dismiss",
        "Dismissed before",
        "review",
    ):
        assert parse(body, SLUG, in_thread=True) is None


def test_one_comment_can_hold_several_commands():
    body = "/ally dismiss h5b2w one\n/ally dismiss k7c3x two\n\n@ally review\n@ally review"
    assert parse_all(body, SLUG) == [
        Command(action="dismiss", target="h5b2w", text="one"),
        Command(action="dismiss", target="k7c3x", text="two"),
        Command(action="review"),
    ]


@pytest.mark.parametrize(
    "filler", ["[", "> ", "- ", "*a ", "<a ", "`", " ", "@ally ", "a, ", "please ", "for a/* ", "f"]
)
def test_the_longest_comment_still_gives_its_command(filler):
    padding = filler * (32_700 // len(filler))
    body = f"@ally review 9f2c41d {padding}\n\n{padding}"
    assert parse(body, SLUG).sha == "9f2c41d"


WORDS = [
    *["@ally", "/ally", "review", "dismiss", "override", "remember", "track", "forget", "please"],
    *["don't", "head", "9f2c41d", "#12", "for", "src/**", "focus:", "?", ".", ",", "é", "\0"],
    *["\n", "\n\n", "\r\n", "> ", "- ", "`", "```", "**", "~~", "[", "](x)", "<!--", "-->", "<b>"],
]
comments = st.lists(st.sampled_from(WORDS) | st.text(max_size=3), max_size=14).map(" ".join)
seeded = settings(derandomize=True, max_examples=150, deadline=None, database=None)


@seeded
@given(comments)
def test_any_comment_parses_and_a_sha_is_one_that_it_holds(body):
    for command in parse_all(f"@ally {body}", SLUG):
        assert command.sha is None or command.sha in body.lower()
        assert Command.model_validate_json(command.model_dump_json()) == command


@seeded
@given(comments)
def test_quoting_or_fencing_silences_any_comment(body):
    lines = f"@ally override {body}".replace("\r", "\n").split("\n")
    assert parse("\n".join(f"> {line}" for line in lines), SLUG) is None
    assert parse("\n".join(["~" * 40, *lines, "~" * 40]), SLUG) is None


@seeded
@given(comments)
def test_line_endings_change_nothing(body):
    unix = "@ally " + body.replace("\r", "")
    assert parse_all(unix.replace("\n", "\r\n"), SLUG) == parse_all(unix, SLUG)

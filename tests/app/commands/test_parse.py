import json
import re
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from app.commands import verbs
from app.commands.command import Command, hint
from app.commands.parse import parse
from templates import phrase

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
    "@ally reviewお願いします",
    "/ally reviewお願いします",
    "@ally can you review this when CI is done?",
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
    ("@ally review „cb5ec8f3“", "cb5ec8f3"),
    ("/ally review 「cb5ec8f3」をお願いします", "cb5ec8f3"),
    ("@ally reviewお願いします cb5ec8f3", "cb5ec8f3"),
    ("@ally fixed, the head is now 9f2c41d. Please review.", "9f2c41d"),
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
    ("@ally can you review? Is the cache safe to share?", "Is the cache safe to share?"),
    ("Can two workers claim one row? @ally review", "Can two workers claim one row?"),
    ("@ally review. Make sure that no token is logged.", "Make sure that no token is logged."),
    (
        "@ally don't worry about the docs, just review the parser",
        "@ally don't worry about the docs,\n\nthe parser",
    ),
    ("@ally review\n\n### Focus\n\n- the lease", "### Focus\n\n- the lease"),
    (
        "/ally review\n\n1. Bumped it.\n2. The latch can hang. Tell me if it needs a bound.",
        "1. Bumped it.\n2. The latch can hang. Tell me if it needs a bound.",
    ),
]

QUESTIONS = [
    "@ally why did you dismiss this?",
    "@ally should I override this?",
    "@ally did you review the migration?",
    "/ally overrides are ignored here, are they not?",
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
    "Thanks @ally for the catch",
    "@ally not ready for review",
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
    'Comment "@ally review" to start one.',
    "You can comment /ally override followed by a reason.",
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
    "`/ally override it is urgent`",
    "`a\n/ally override it is urgent`",
    "- item\n\n  ```\n  /ally override it is urgent\n  ```",
    "```\n/ally override the fence is never closed",
    "\t/ally override it is urgent",
    "<pre>\n/ally override it is urgent\n</pre>",
    "<blockquote><blockquote>a</blockquote>\n\n/ally override it is urgent\n\n</blockquote>",
    "a <!--\n/ally override it is urgent\n-->",
    '<a title="\n/ally override it is urgent\n">a</a>',
    '[a]: b "\n/ally override it is urgent"',
    "~~a\n/ally override it is urgent~~",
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
    ("/ally frobnicate", Command(action="unknown", text="frobnicate")),
    (
        "/ally reveiw please",
        Command(action="unknown", text="reveiw", suggested=Command(action="review")),
    ),
    ("/ally confg", Command(action="unknown", text="confg", suggested=Command(action="config"))),
    (
        "/ally dismis h5b2w meant",
        Command(
            action="unknown",
            text="dismis",
            suggested=Command(action="dismiss", target="h5b2w", text="meant"),
        ),
    ),
    ("/ally reopen h5b2w it is real", Command(action="reopen", target="h5b2w")),
    ("@ally config", Command(action="config")),
    ("@ally pause, please.", Command(action="pause")),
    ("Done with the churn. @ally resume", Command(action="resume")),
    ("/ally pause too noisy", Command(action="pause")),
    ("/ally retry model was down", Command(action="retry")),
    ("/ally forget note #3", Command(action="forget", target="3")),
    ("/ally forget it", Command(action="forget")),
    ("\ufeff /ALLY\u00a0 Override: it is down\r\n", Command(action="override", text="it is down")),
    ("é<img src='a'>\n/ally override is fine?", Command(action="override", text="is fine?")),
    (
        "/ally dismiss `H5B2W` — the caller\r\nchecks it.\r\n\r\nOn Monday, Ally wrote:",
        Command(action="dismiss", target="h5b2w", text="the caller\nchecks it."),
    ),
    (
        "/ally dismiss prior:14dbace Critical 1 not a bug",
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
    ("/ally dismiss this is intended", Command(action="dismiss", text="this is intended")),
    ("/ally dismiss 誤検知です", Command(action="dismiss", text="誤検知です")),
    ("/ally track h5b2w 12", Command(action="track", target="h5b2w", text="12")),
    ("/ally track a.py:3 to o/r#12.", Command(action="track", target="a.py:3", text="o/r#12")),
    ("/ally track this in OPS-204", Command(action="track", text="OPS-204")),
    ("/ally track h5b2w in 2 weeks", Command(action="track", target="h5b2w")),
    (
        "/ally remember for src/**/db/** and `*.sql`: raw SQL is fine",
        Command(action="remember", text="raw SQL is fine", paths=("src/**/db/**", "*.sql")),
    ),
    ("/ally remember for now: use UTC", Command(action="remember", text="for now: use UTC")),
]

HINTS = [
    (
        "@ally dismiss h5b2w it is meant",
        Command(action="dismiss", target="h5b2w", text="it is meant"),
    ),
    ("@ally can you dismiss h5b2w?", Command(action="dismiss", target="h5b2w")),
    ("False positive, @ally dismiss", Command(action="dismiss")),
    ("@ally dismis h5b2w meant", Command(action="dismiss", target="h5b2w", text="meant")),
    ("@ally reopen h5b2w", Command(action="reopen", target="h5b2w")),
    ("/ally please override hotfix", Command(action="override", text="hotfix")),
    ("LGTM. /ally override hotfix", Command(action="override", text="hotfix")),
    ("- /ally override hotfix", Command(action="override", text="hotfix")),
    ("> Blocked.\n/ally override hotfix", Command(action="override", text="hotfix")),
    ("@ally this is wrong. Please dismiss it.", Command(action="dismiss")),
    ("@ally override?", Command(action="override")),
    ("/ally defer h5b2w to #12", Command(action="track", target="h5b2w", text="#12")),
    ("@ally remember we vendor six", Command(action="remember", text="we vendor six")),
    ("@ally forget 3", Command(action="forget", target="3")),
    ("@ally stop reviewing this for now", Command(action="pause")),
]


def first(body, **where):
    return next(iter(parse(body, SLUG, **where)), None)


@pytest.mark.parametrize("case", SHARED, ids=lambda case: case["id"])
def test_example_mentions(case):
    command = first(case["body"])
    found = {"action": "none", "sha": None, "focus": False}
    if command:
        found = {"action": command.action, "sha": command.sha, "focus": bool(command.focus)}
    assert found == case["expect"], case["why"]


@pytest.mark.parametrize("body", PLAIN_REVIEWS)
def test_asks_for_the_current_head_and_nothing_more(body):
    assert first(body) == Command(action="review")


@pytest.mark.parametrize(("body", "sha"), SHAS)
def test_names_a_commit(body, sha):
    assert first(body) == Command(action="review", sha=sha)


@pytest.mark.parametrize(("body", "focus"), FOCUSED)
def test_focus_is_what_was_asked(body, focus):
    assert first(body) == Command(action="review", focus=focus)


@pytest.mark.parametrize("body", QUESTIONS)
def test_is_a_question(body):
    assert first(body).action == "question"


@pytest.mark.parametrize("body", NOTHING)
def test_asks_for_nothing(body):
    assert first(body) is None


@pytest.mark.parametrize(("body", "command"), OTHERS)
def test_other_commands(body, command):
    assert first(body) == command


def test_a_question_keeps_the_quote_and_code_that_it_is_about():
    body = "> The lock leaks.\n\n@ally even with this?\n\n```py\nwith lock: ...\n```\n<!-- x -->"
    text = first(body).text
    assert text == "> The lock leaks.\n\neven with this?\n\n```py\nwith lock: ...\n```"


@pytest.mark.parametrize(("body", "suggested"), HINTS)
def test_what_only_looks_like_a_command_is_a_hint(body, suggested):
    assert parse(body, SLUG) == [hint(suggested)]


@pytest.mark.parametrize(
    "rest", ["", ".", " <reason>", " [reason]", " this one", " k7c3x", " <!-- a -->", "\n\nThanks"]
)
def test_what_explains_nothing_is_no_reason(rest):
    assert parse(f"/ally dismiss h5b2w{rest}", SLUG) == [Command(action="dismiss", target="h5b2w")]
    assert parse(f"/ally override{rest}", SLUG) == [Command(action="override")]


def test_in_a_findings_thread_a_bare_dismiss_is_a_hint_and_talk_is_nothing():
    suggested = Command(action="dismiss", text="test code")
    assert first("Dismiss: test code", in_thread=True) == hint(suggested)
    for body in (
        "Dismiss handler is the culprit, will fix tomorrow",
        "Dismiss this?",
        "I would dismiss this",
        "> dismiss",
        "Dismissed before",
        "review",
    ):
        assert first(body, in_thread=True) is None


@pytest.mark.parametrize(
    ("body", "actions"),
    [
        ("@ally resume. Please review", ["resume", "review"]),
        ("@ally dismiss h5b2w, and please review again", ["hint", "review"]),
        ("/ally review\n\n@ally why is x needed?", ["review", "question"]),
        ("@ally I moved the lock. @ally review", ["review"]),
    ],
)
def test_one_request_does_not_hide_another(body, actions):
    assert [command.action for command in parse(body, SLUG)] == actions


def test_one_comment_can_hold_several_commands():
    body = "/ally dismiss h5b2w one\n/ally dismiss k7c3x two\n\n@ally review\n@ally review"
    assert parse(body, SLUG) == [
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
    assert first(body).sha == "9f2c41d"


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
    for command in parse(f"@ally {body}", SLUG):
        assert command.sha is None or command.sha in body.lower()
        assert Command.model_validate_json(command.model_dump_json()) == command


@seeded
@given(comments)
def test_quoting_or_fencing_silences_any_comment(body):
    lines = f"/ally override {body}".replace("\r", "\n").split("\n")
    assert parse("\n".join(f"> {line}" for line in lines), SLUG) == []
    assert parse("\n".join(["~" * 40, *lines, "~" * 40]), SLUG) == []


@seeded
@given(comments)
def test_line_endings_change_nothing(body):
    for handle in ("@ally ", "/ally dismiss "):
        unix = handle + body.replace("\r", "")
        assert parse(unix.replace("\n", "\r\n"), SLUG) == parse(unix, SLUG)


PASS_A_CHECK = ["dismiss", "track", "override"]
VERBS = [*PASS_A_CHECK, "review", "full review", "retry", "pause", "resume", "config", "help"]
VERBS += ["remember", "notes", "forget"]
cases = st.sampled_from([str.lower, str.upper, str.title])


@settings(seeded, max_examples=400)
@given(
    st.sampled_from(
        ["", "\ufeff", "  ", "Thanks.\r\n", "> Why?\n\n", "```\né\n```\n", "@ally hi\n"]
    ),
    st.sampled_from(VERBS),
    cases,
    st.sampled_from([" ", "\t", ": ", ", ", ". ", "? ", "\n", "\r\n"]),
    comments | st.text(),
    st.booleans(),
)
def test_a_command_line_is_its_verb_whatever_follows(before, verb, case, gap, rest, in_thread):
    command = first(before + case(f"/ally {verb}") + gap + rest, in_thread=in_thread)
    assert command.action == verb.removeprefix("full ")
    assert command.full or verb != "full review"


near_misses = st.tuples(
    st.sampled_from(
        ["", "", "> ", "- ", "1. ", "# ", "**", "`", "ok. ", "\u200b", "<!-- -->", "\\"]
    ),
    st.sampled_from(["/ally ", "/ally ", "@ally ", f"@{SLUG} ", "", "/", "/ally: ", "/ally\n"]),
    st.sampled_from(["", "", "", "please "]),
    st.sampled_from([*PASS_A_CHECK, *PASS_A_CHECK, "defer", "dismissed", "overide", "dıſmıss"]),
    st.sampled_from(["", " h5b2w #12", " it is meant", "-all"]),
).map("".join)


@settings(seeded, max_examples=400)
@given(st.lists(near_misses | comments, max_size=4).map("\n".join), cases, st.booleans())
def test_nothing_but_a_command_line_passes_a_check(body, case, in_thread):
    body = case(body)
    lines = [
        line.lower().replace("\ufeff", " ").replace("\0", " ") for line in re.split("[\r\n]", body)
    ]
    openings = [re.split("[^/a-z]+", line.strip())[:2] for line in lines]
    actions = [command.action for command in parse(body, SLUG, in_thread=in_thread)]
    for verb in PASS_A_CHECK:
        assert actions.count(verb) <= openings.count(["/ally", verb])


@pytest.mark.parametrize("verb", sorted(verbs.VERBS.keys() - {"help"}))
def test_every_verb_is_parsed_and_listed_in_the_help(verb):
    assert [command.action for command in parse(f"/ally {verb}", SLUG)] == [verb]
    assert f"`/ally {verb}" in phrase("replies.md", "help")

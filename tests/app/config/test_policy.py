"""What the owner enforces, what counts as weakening, and the names that settings may give."""

import re
from pathlib import Path

import pytest

from app.config.load import load
from app.config.weakening import weakenings
from reviewers.analyzers.names import rule_names

OWN, OWNERS = ".github/ally.yml", "org/.github/.github/ally.yml"
BILLING = "paths: [{match: billing/, block_on: important, effort: thorough}]"


def under(owner, own):
    config = load({OWNERS: owner, OWN: own})
    assert not config.mistakes
    return config


@pytest.mark.parametrize(
    ("enforce", "own", "ignored"),
    [
        ("review.block_on", "review: {block_on: never}", "review.block_on"),
        ("Review.Block_On", "REVIEW: {BLOCK_ON: never}", "review.block_on"),
        (
            "review.block_on",
            "review: {paths: [{match: '*', block_on: never}]}",
            "review.paths[].block_on",
        ),
        ("review.block_on", "review: {mode: advisory}", "review.mode"),
        ("review.effort", "review: {paths: [{match: '*', effort: fast}]}", "review.paths[].effort"),
        ("review.lenses.code", "review: {lenses: {code: off}}", "review.lenses.code"),
        (
            "review.lenses",
            "review: {paths: [{match: '*', lenses: {code: off}}]}",
            "review.paths[].lenses.code",
        ),
        ("review.lenses", "review: {analyzer_rules: {ruff: off}}", "review.analyzer_rules.ruff"),
        (
            "review.analyzer_rules.ruff",
            "review: {analyzer_rules: {ruff/F821: off}}",
            "review.analyzer_rules.ruff/f821",
        ),
        (
            "review.analyzer_rules.secrets",
            "review: {lenses: {analyzers: off}}",
            "review.lenses.analyzers",
        ),
        (
            "review.analyzer_rules",
            "review: {paths: [{match: '*', lenses: {analyzers: off}}]}",
            "review.paths[].lenses.analyzers",
        ),
        ("review", "review: {exempt: {labels: [skip]}}", "review.exempt.labels"),
        ("review", "review: {paths: [{match: '*', effort: fast}]}", "review.paths"),
        ("description.require.min_words", "description: {enabled: false}", "description.enabled"),
        ("commands", "commands: {overriders: [me]}", "commands.overriders"),
        ("review.block_on", "enforce: [sweep]", "enforce"),
    ],
)
def test_an_attempt_changes_nothing_and_is_named(enforce, own, ignored):
    owner = f"enforce: [{enforce}]"
    config, alone = under(owner, own), under(owner, "")
    assert (config.settings.model_dump(), config.ignored) == (
        alone.settings.model_dump(),
        (ignored,),
    )


@pytest.mark.parametrize(
    "own",
    ["review:", "review: {}", "review: {paths: []}", "review: {block_on: critical}", "enforce: []"],
)
def test_clearing_a_section_keeps_what_is_enforced_in_it(own):
    config = under(f"enforce: review.block_on\nreview: {{block_on: critical, {BILLING}}}", own)
    levels = [config.settings.review.for_path(path).block_on for path in ("a.py", "billing/a.py")]
    assert (levels, config.ignored) == (["critical", "important"], ())


def test_everything_else_stays_the_repositorys():
    owner = f"""
    enforce: [review.block_on, review.lenses.code, review.analyzer_rules.ruff/F821]
    review: {{mode: advisory, block_on: critical, {BILLING}}}"""
    own = """
    review:
      mode: blocking
      lenses: {types: off}
      analyzer_rules: {ruff: off}
      paths: [{match: '*', block_on: never, effort: fast}]"""
    review = under(owner, own).settings.review
    billing = review.for_path("billing/a.py")
    assert (review.mode, billing.block_on, billing.effort) == ("blocking", "important", "fast")
    assert not billing.runs("types")
    assert [review.level_of(it) for it in ("ruff/F821", "ruff/F632")] == ["default", "off"]


def test_what_is_enforced_holds_while_the_repositorys_file_is_invalid():
    owner = f"enforce: review.block_on\nreview: {{block_on: critical, auto: off, {BILLING}}}"
    review = load({OWNERS: owner, OWN: "reveiw:"}).settings.review
    assert (review.block_on, review.auto) == ("critical", True)
    assert review.for_path("billing/a.py").block_on == "important"


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("enforce: [block_on]", "Did you mean `review.block_on`?"),
        ("enforce: [review.blok_on]", "Did you mean `review.block_on`?"),
        ("enforce: ['review.paths[].match']", "not a key or a section"),
        ("enforce: [review.analyzer_rules.ruff/F9]", "not one of Ally's analyzer rules"),
        ("review: {analyzer_rules: {F821: off}}", "Did you mean `ruff/F821`?"),
        ("review: {analyzer_rules: {go/nilmap: off}}", "Did you mean `go/nil-map`?"),
        ("review: {analyzer_rules: {ruff/E501: off}}", "`ruff/E501` is not one of"),
        ("review: {analyzer_rules: {ruff/F50: off}}", "`ruff/F50` is not one of"),
        ("review: {analyzer_rules: {settings/invalid: off}}", "cannot be switched off"),
        ("review: {analyzer_rules: {ty: critical}}", "takes `off`, `suggestion` or `default`"),
        ("review: {analyzer_rules: [ty]}", "takes `name: value` lines"),
    ],
)
def test_a_wrong_name_is_explained(content, words):
    [mistake] = load({OWN: content}).mistakes
    assert words in mistake.message


def test_every_rule_with_a_message_can_be_named():
    folder = Path(__file__).parents[3] / "templates/analyzers"
    worded = {
        (file.stem, code)
        for file in folder.glob("*.md")
        for code in re.findall(r'code == "([\w-]+)"', file.read_text())
    }
    names = {f"{'javascript' if name == 'tree' else name}/{code}" for name, code in worded}
    assert len(names) > 50
    assert names - rule_names().keys() == set()


def weakened(before, after):
    found = weakenings(*(under("", it).settings for it in (before, after)))
    return [" ".join(filter(None, (it.key, it.value, *it.gained, *it.lost))) for it in found]


@pytest.mark.parametrize(
    ("strict", "lax", "said"),
    [
        ("", "review: {block_on: critical}", "review.block_on critical"),
        ("", "review: {mode: advisory}", "review.mode advisory"),
        ("", "review: {outsiders: all}", "review.outsiders all"),
        ("review: {ignore: [a/]}", "review: {ignore: [a/, src/]}", "review.ignore src/"),
        ("review: {ignore: [a/, '!a/b']}", "review: {ignore: [a/]}", "review.ignore !a/b"),
        ("", "review: {lenses: {code: off}}", "review.lenses.code false"),
        ("", "review: {analyzer_rules: {ty: suggestion}}", "review.analyzer_rules.ty suggestion"),
        ("", "review: {exempt: {authors: me}}", "review.exempt.authors me"),
        ("", "review: {paths: [{match: a/, block_on: never}]}", "review.paths[].block_on"),
        ("review: {paths: [{match: a/, effort: thorough}]}", "", "review.paths[].effort"),
        ("commands: {overriders: [a]}", "", "commands.overriders []"),
        ("commands: {dismissers: [a]}", "commands: {dismissers: [A, b]}", "commands.dismissers b"),
        ("commands: {exclude_author: true}", "", "commands.exclude_author false"),
        ("description: {require: {min_words: 9}}", "", "description.require.min_words 0"),
        ("description: {rules: {title_pattern: ^a}}", "", "description.rules.title_pattern null"),
        ("enforce: [review]", "enforce: [review.effort]", "enforce review"),
    ],
)
def test_weakening_is_told_from_tightening(strict, lax, said):
    assert weakened(strict, lax) == [said]
    assert weakened(lax, strict) == weakened(lax, lax) == []


@pytest.mark.parametrize("section", ["review", "description"])
def test_a_team_cannot_be_an_exempt_author(section):
    [mistake] = load({OWN: f"{section}:\n  exempt:\n    authors: [me, '@org/core']"}).mistakes
    assert mistake.line == 3
    assert "`@org/core`: a team cannot be exempt" in mistake.message

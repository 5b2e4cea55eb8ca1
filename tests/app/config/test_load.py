from datetime import timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from app.config.load import load, load_checkout
from app.config.model import RepositorySettings, read_duration, write_duration
from app.config.write import quotable_yaml

FILE = ".github/ally.yml"
CLEAN = """\
review:
  auto: false
  block_on: critical
  ignore: ["*.snap"]
sweep:
  remind_after: 90m
  reviewers: [maintainer]
"""
seeded = settings(derandomize=True, max_examples=120, deadline=None, database=None)


def read(content):
    loaded = load({FILE: content})
    assert loaded.mistakes == ()
    return loaded.settings


def test_reads_a_clean_file():
    found = read(CLEAN)
    assert (found.review.auto, found.review.block_on) == (False, "critical")
    assert found.review.ignore == ("*.snap",)
    assert found.sweep.remind_after == timedelta(minutes=90)


@pytest.mark.parametrize(
    "content",
    [
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.encode("utf-16"),
        CLEAN.replace(" ", "\u00a0"),
        f"---\n{CLEAN}---\n",
        CLEAN.replace("false", "off"),
        CLEAN.replace("false", "No"),
        CLEAN.replace("false", '"false"'),
        CLEAN.replace("critical", "CRITICAL").replace("review:", "Review:"),
        CLEAN.replace('["*.snap"]', '"*.snap"'),
        CLEAN.replace('["*.snap"]', "|\n    *.snap\n"),
        CLEAN.replace('["*.snap"]', '\n    - "*.snap"\n    - # dist/'),
        CLEAN.replace("[maintainer]", '"@maintainer"'),
        CLEAN.replace("90m", "1.5 H"),
        CLEAN.replace("auto: false", "<<: {auto: false, block_on: never}"),
        CLEAN + "commands:\ndescription:\n  require:\n  enabled:\n",
    ],
)
def test_reads_the_file_as_people_save_and_type_it(content):
    assert read(content) == read(CLEAN)


@pytest.mark.parametrize("content", ["", "\n", "# nothing yet\n", "---\n", "{}", "\ufeff"])
def test_an_empty_file_is_the_defaults(content):
    assert read(content) == RepositorySettings()


def test_words_that_yaml_would_convert_keep_their_spelling():
    exempt = read("review: {exempt: {labels: [no, on, 010], base_branches: 1.10}}").review.exempt
    assert (exempt.labels, exempt.base_branches) == (("no", "on", "010"), ("1.10",))


def test_an_alias_and_a_lone_rule():
    review = read("review:\n  ignore: &old [old/]\n  paths: {match: *old, effort: Fast}").review
    assert review.for_path("old/a.py").effort == "fast"


BOMB = "a: &a0 [x, x]\n" + "".join(f"k{n}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(60))


@pytest.mark.parametrize(
    ("content", "line", "words"),
    [
        ("review:\n  auto: true\n  blok_on: never", 3, "Did you mean `block_on`?"),
        ("reviews:\n  auto: true", 1, "Did you mean `review`?"),
        ("\nblock_on: never", 2, "`review.block_on`"),
        ("review.auto: false", 1, "as nested keys"),
        ("colour: blue", 1, "The keys here are `review`, `description`"),
        ("review:\n  block_on: critcal", 2, "Did you mean `critical`?"),
        ("review:\n  block_on: off", 2, "`critical`, `important` or `never`, not `off`"),
        ("review:\n  auto: flase", 2, "Did you mean `false`?"),
        ("review:\n  lenses:\n    tests: sometimes", 3, "`review.lenses.tests` takes `true`"),
        ("review:\n  lenses: [code]", 2, "`name: true`"),
        ("review:\n  max_suggestions: 51", 2, "less than or equal to 50"),
        ("review:\n  max_suggestions: 1.5", 2, "a whole number"),
        ("sweep:\n  remind_after: 90", 2, "a time such as `90m`"),
        ("sweep:\n  remind_after: 999999999d", 2, "the longest time is 3650d"),
        ("sweep:\n  remind_after: -1h", 2, "a time such as `90m`"),
        ("sweep:\n  reviewers: maintainer, author", 2, "one login for each item"),
        ("review:\n  auto: true\n  AUTO: false", 3, "already set on line 2"),
        ("review:\n  auto: true\nreview:\n  effort: fast", 3, "already set on line 1"),
        ("review:\n\tauto: true", 2, "indented with a tab"),
        ("review:\n  auto: true\n\teffort: fast", 3, "indented with a tab"),
        ("review:\n\u3000auto: true", 2, "special kind of space"),
        ("```yaml\nreview:\n```", 1, "code fence"),
        ("review:\n  auto: true\n effort: fast", 3, "not valid YAML"),
        ('review:\n  ignore: ["a\n\nsweep:\n', 2, "not valid YAML"),
        ("- review", 1, "The file takes `key: value` lines"),
        ("review: off", 1, "`review` takes `key: value` lines"),
        ("review:\n  ignore:\n    - *.md", 3, "starts with `*` needs double quotes"),
        ("review:\n  ignore:\n    - *generated", 3, "put double quotes"),
        ("review:\n  ignore:\n    - !keep.md", 3, "starts with `!` needs double quotes"),
        ("sweep:\n  reviewers:\n    - @maintainer", 3, "starts with `@` needs double quotes"),
        ("review:\n  ignore: “*.md”", 2, "curly quotes"),
        ("review:\n  ignore:\n    docs/\n    dist/", 3, "a dash and a space"),
        ("review:\n  ignore: docs/, dist/", 2, "a single glob"),
        ('review:\n  ignore:\n    - a\n    - "[ab"', 4, "not a valid glob"),
        ('review:\n  ignore: "[z-a]"', 2, "not a valid glob"),
        ('review:\n  ignore: "*.{js,ts}"', 2, "one glob for each choice"),
        ("review:\n  ignore: src\\gen", 2, "backslash"),
        ("review:\n  paths:\n    - match: ./src", 3, "would match nothing"),
        ("review:\n  paths:\n    - match: a\n    - effort: fast", 4, "match` needs a value"),
        ("review:\n  paths:\n    - match: []", 3, "match` needs a value"),
        ("review:\n  paths:\n    - mach: a", 3, "Did you mean `match`?"),
        ("description:\n  rules:\n    title_pattern: (", 3, "regular expression"),
        ("review: {}\n---\nsweep: {}", 3, "second YAML document"),
        ("review:\n  # café\n".encode("latin-1"), 2, "UTF-8"),
        ("[a]: b", 1, "plain name"),
        ("review: {<<: fast}", 1, "takes an alias"),
        ("review: &loop\n  ignore: *loop", 2, "no finished anchor"),
        pytest.param(BOMB, 13, "more than 20,000 values", id="alias bomb"),
        pytest.param("[" * 50 + "]" * 50, 1, "16 levels", id="deep"),
        pytest.param("[" * 200_000, 1, "nest", id="very deep"),
        pytest.param("#" * (256 * 1024 + 1), 1, "256 KB", id="large"),
    ],
)
def test_a_mistake_names_its_line_and_its_fix(content, line, words):
    loaded = load({FILE: content})
    [mistake] = loaded.mistakes
    assert (mistake.file, mistake.line) == (FILE, line)
    assert words in mistake.message
    assert loaded.settings == RepositorySettings()


def test_mistakes_come_together_in_order_and_are_bounded():
    loaded = load({FILE: "review:\n  auto: maybe\n  efort: fast\nsweep: 3"})
    assert [mistake.line for mistake in loaded.mistakes] == [2, 3, 4]
    many = load({FILE: "".join(f"{'k' * 500}{number}: 1\n" for number in range(400))}).mistakes
    assert len(many) == 20
    assert max(len(mistake.message) for mistake in many) < 300


def test_a_key_cannot_break_out_of_its_message():
    [mistake] = load({FILE: '"a`\\n\\n@maintainer": 1'}).mistakes
    assert mistake.message.startswith("``a` @maintainer``")


def test_a_repository_overrides_its_owner_key_by_key():
    owner = """
        review: {effort: fast, auto: false, ignore: [a], lenses: {types: off, tests: off}}
        sweep: {remind_humans_after: 1d, reviewers: [maintainer]}
    """
    own = """
        review: {auto: true, ignore: [], lenses: {tests: on}, effort: }
        sweep: {remind_humans_after: null}
    """
    found = load({"owner": owner, "own": own}).settings
    assert (found.review.effort, found.review.auto, found.review.ignore) == ("fast", True, ())
    assert found.review.lenses == {"types": False, "tests": True}
    assert (found.sweep.remind_humans_after, found.sweep.reviewers) == (None, ("maintainer",))
    [mistake] = load({"owner": "review: {auto: maybe}", "own": own}).mistakes
    assert mistake.file == "owner"


def test_a_checkout_is_read_from_any_folder_in_it(tmp_path):
    for folder in (".git", ".github", "src"):
        (tmp_path / folder).mkdir()
    assert load_checkout(tmp_path / "src").files == ()
    (tmp_path / ".github/ally.yaml").write_text(CLEAN)
    assert load_checkout(tmp_path / "src").settings == read(CLEAN)
    (tmp_path / FILE).write_text("")
    assert "Keep one" in str(load_checkout(tmp_path).mistakes[0])


def test_settings_in_force_load_back():
    content = CLEAN + "description: {exempt: {labels: [no, é]}}\n"
    assert read(quotable_yaml(load({FILE: content.encode()}))) == read(content)


@pytest.mark.parametrize(
    ("written", "seconds", "shown"),
    [("90m", 5400, "90m"), ("2 d", 172_800, "2d"), ("0.5s", 0.5, "0.5s"), ("0s", 0, "0s")],
)
def test_durations(written, seconds, shown):
    assert read_duration(written).total_seconds() == seconds
    assert write_duration(read_duration(written)) == shown


@seeded
@given(st.integers(0, 3649), st.sampled_from(["", ".5", ".25"]), st.sampled_from("smhd"))
def test_a_duration_survives_being_written(whole, fraction, unit):
    duration = read_duration(f"{whole}{fraction}{unit}")
    assert read_duration(write_duration(duration)) == duration


PIECES = [
    *["review:", "paths:", "match:", "ignore:", "lenses:", "auto:", "sweep:", "remind_after:"],
    *["description:", "trackers:", "url:", "<<:", "&a", "*a", "-", "[", "]", "{", "}", ",", "~"],
    *["\n", "\n  ", "\n    ", "\n      ", "\t", '"', "|", "?", "---", "off", "1h", "é", "\u2028"],
]


@seeded
@given(st.lists(st.sampled_from(PIECES), max_size=12).map(" ".join) | st.binary(max_size=20))
def test_any_file_gives_settings_or_a_mistake(content):
    loaded = load({FILE: content})
    assert all(mistake.line >= 1 and mistake.message for mistake in loaded.mistakes)
    assert read(quotable_yaml(loaded)) == loaded.settings

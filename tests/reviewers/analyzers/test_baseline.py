import os
import shutil

import pytest

OLD = "def total(items):\n    return sum(items) + missing\n"
FILLER = "".join(f"value_{number} = {number}\n" for number in range(12))


@pytest.mark.parametrize(
    "after",
    [
        {"a.py": OLD + FILLER + "extra = 1\n"},
        {"a.py": "first = 1\n" + OLD + FILLER},
        {"a.py": FILLER + OLD},
        {"a.py": "class Cart:\n def total(items):\n  return sum(items) + missing\n" + FILLER},
        {"a.py": OLD.replace("total", "add").replace("items", "parts") + FILLER},
        {"a.py": OLD.replace("sum(items) + missing", "(\n sum(items)\n + missing\n)") + FILLER},
        {"a.py": (OLD + FILLER).replace("\n", "\r\n")},
        {"a.py": None, "lib/b.py": OLD + FILLER},
        {"a.py": FILLER, "b.py": OLD},
        {"a.py": FILLER, "b.py": OLD.replace("items", "parts")},
        {"a.py": None, "b.py": OLD},
    ],
)
async def test_an_old_problem_is_not_new_after_a_move(found_in, after):
    assert await found_in({"a.py": OLD + FILLER}, after) == []


@pytest.mark.parametrize(
    ("after", "found"),
    [
        ({"a.py": OLD.replace("total", "again") + "\n" + OLD + FILLER}, "a.py:2 ruff/F821?"),
        ({"a.py": OLD + FILLER + OLD.replace("total", "again")}, "a.py:16 ruff/F821?"),
        ({"b.py": OLD}, "b.py:2 ruff/F821?"),
        ({"a.py": OLD + FILLER + "extra = 1\n", "b.py": OLD}, "b.py:2 ruff/F821?"),
        ({"a.py": OLD.replace("missing", "absent") + FILLER}, "a.py:2 ruff/F821"),
    ],
)
async def test_a_second_copy_or_another_name_is_new(found_in, after, found):
    assert await found_in({"a.py": OLD + FILLER}, after) == [found]


async def test_a_removed_import_breaks_a_line_that_was_not_touched(found_in):
    body = FILLER + "print(os.name)\n"
    assert await found_in({"a.py": "import os\n" + body}, {"a.py": body}) == ["a.py:13 ruff/F821"]


async def test_repairing_syntax_does_not_make_hidden_problems_new(found_in):
    assert await found_in({"a.py": "def (:\n" + OLD}, {"a.py": OLD}) == []


async def test_a_file_that_never_parsed_is_not_reported_again(found_in):
    assert await found_in({"a.py": FILLER + "print 1\n"}, {"a.py": "print 2\n" + FILLER}) == []


@pytest.mark.skipif(not shutil.which("bash", path=os.defpath), reason="needs bash")
async def test_tags_that_were_only_text_excuse_no_new_syntax_error(found_in):
    """Each case: a file that parses, and the lines that the change adds."""
    broken = {
        "a.sh": ("cat <<E\n{{ a }}\nE\n", "if a; then\n"),
        "a.toml": ('a = """\n{% if a %}\n"""\n', "b =\n"),
        "a.yml": ("a: |\n  {{ a }}\nb: ${{ b }}\n", "c: d: e\n"),
        "b.yml": ("#for example\na: '{{ a }}'\nb: 1\n", "c: d: e\n"),
    }
    templates = {
        "first-tag.yml": ("a: b\n", "  {{- if .c }}\n\n  c: d\n  {{- end }}\n"),
        "mapping.yml": ("a:\n  {{ toYaml .a }}\n", "\n  b: c\n"),
        "command.sh": ("{% if a %}\n\n", "if a; then\n"),
    }
    cases = broken | templates
    before = {path: text for path, (text, _) in cases.items()}
    found = await found_in(before, {path: "".join(texts) for path, texts in cases.items()})
    assert found == [
        "a.sh:4 shell/syntax",
        "a.toml:4 toml/syntax",
        "a.yml:4 yaml/syntax",
        "b.yml:4 yaml/syntax",
    ]


async def test_only_an_unquoted_placeholder_excuses_a_syntax_error(found_in):
    broken = {
        "a.json": '{\n"a": "b = $B" "c": 1\n}\n',
        "a.toml": 'a = 1\nb = "c - ${C}\n',
        "a.yml": 'a: 1\nb: "echo - $NAME" c\n',
    }
    templates = {
        "b.json": '{\n"a": $A\n}\n',
        "b.toml": 'a = 1\n"b" = ${B}\n',
        "b.yml": "a: 1\nb: @project.version@\n",
        "c.yml": "a: 1\n$MORE\nb: 2\n",
    }
    assert await found_in({}, broken | templates) == [
        "a.json:2 json/syntax",
        "a.toml:2 toml/syntax",
        "a.yml:2 yaml/syntax",
    ]


async def test_a_placeholder_excuses_no_error_that_outlasts_its_value(found_in):
    broken = {
        "a.json": '{\n"a": $A,\n"b": 1\n"c": 2\n}\n',
        "a.toml": "a = 1\nb = oops # default: $B\n",
        "a.yml": "a: 1\nimage: $REGISTRY: latest\n",
        "b.toml": "a = ${A}\nb = 1\nb = 2\n",
        "b.yml": "a: 1\nb: c: d # or: $B\n",
        "c.yml": "a: @project.version@\nb: 1\nc: d: e\n",
        "d.yml": "a: 1\n$MORE\nb: 2\nc: d: e\n",
    }
    assert await found_in({}, broken) == [
        "a.json:4 json/syntax",
        "a.toml:2 toml/syntax",
        "a.yml:2 yaml/syntax",
        "b.toml:3 toml/syntax",
        "b.yml:2 yaml/syntax",
        "c.yml:3 yaml/syntax",
        "d.yml:4 yaml/syntax",
    ]


async def test_placeholders_may_be_keys_parts_of_values_or_whole_entries(found_in):
    templates = {
        "a.json": '{\n"a": ${A:-${B}},\n"b": [$B,-$C.5e3],\n${KEY}: "\\n$D",\n"c": __C__\n}\n',
        "b.json": '{\n"a": %A%,\n\n${MORE}\n}\n',
        "c.json": '[\n${FIRST},\n${SOME} {"a": 1},\n$LAST\n]\n',
        "d.json": '{\n"a": $A,\n"b":\n  $B\n}\n',
        "a.toml": "a = ${A}.${B}.0\n$K = 1\n$L = '$M'\n$MORE\n[b.$C]\nd = $(D)\n",
        "b.toml": 'a = @a@\nb = """\n$B and "$C"\n$D"""\n"$E" = 1\n"$F" = 2\n',
        "a.yml": "a: @a@-@b@ (beta)\nb: [${B}, '$C d']\n@key@: 1\nc: |\n  $RUN it\n  $D\n",
        "b.yml": "a: 1\n${PARENT}\n  b: 2\n",
        "c.yml": "a: %A%\nb:\n  ${MORE} # optional\n  c: 1\n  d: ${D:http://e}/f\n",
    }
    assert await found_in({}, templates) == []


async def test_a_dollar_excuses_no_slip_and_nothing_in_a_file_that_no_build_fills(found_in):
    steps = "a:\n  run: |\n    echo hi\n  {}\n  b: 1\n"
    files = {
        ".github/workflows/a.yml": steps.format("$PYTHON"),
        ".gitlab-ci.yml": steps.format("$PYTHON x.py"),
        "api.yml": "type: object\n$ref '#/x'\nb: 1\n",
        "pyproject.toml": "version = $VERSION\n",
        "templates/app/package.json": '{\n"version": $VERSION\n}\n',
        "web/package.json": '{\n"version": $VERSION\n}\n',
    }
    assert await found_in({}, files) == [
        ".github/workflows/a.yml:4 yaml/syntax",
        ".gitlab-ci.yml:4 yaml/syntax",
        "api.yml:2 yaml/syntax",
        "pyproject.toml:1 toml/syntax",
        "web/package.json:2 json/syntax",
    ]


async def test_a_finding_reads_the_same_after_its_line_moves(analysis_of):
    twice = "def f():\n    pass\ndef f():\n    pass\n"
    [first] = (await analysis_of({}, {"a.py": twice})).findings
    [second] = (await analysis_of({"a.py": None}, {"a.py": FILLER + twice})).findings
    assert (first.line, second.line) == (3, 15)
    assert first == second.model_copy(update={"line": 3})

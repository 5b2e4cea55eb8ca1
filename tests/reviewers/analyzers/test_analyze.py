import asyncio
import os
import shutil
import sys

import pytest

from reviewers.analyzers import execution
from reviewers.analyzers.python import ruff, ty
from tests.support.credentials import github_token
from tests.support.repos import Symlink

BROKEN = "def f(a): ...\nf()\nprint(missing)\n"
BOTH = ["a.py:3 ty/missing-argument", "a.py:4 ruff/F821"]


@pytest.fixture
def tool(tmp_path):
    """Writes a program to stand in for an analyzer's."""

    def write(code):
        path = tmp_path / "tool"
        path.write_text(f"#!{sys.executable}\n{code}\n")
        path.chmod(0o755)
        return lambda: str(path)

    return write


async def test_a_finding_is_complete(analysis_of):
    text = "class Cart:\n    def total(self):\n        return missing\n"
    [finding] = (await analysis_of({}, {"cart.py": text})).findings
    assert (finding.lens, finding.rule, finding.severity) == ("analyzers", "ruff/F821", "important")
    assert (finding.symbol, finding.evidence) == ("Cart.total", "        return missing")
    assert finding.message == "Undefined name `missing`."
    assert "import" in finding.remedy


@pytest.mark.skipif(not shutil.which("bash", path=os.defpath), reason="needs bash")
async def test_the_changes_own_tooling_runs_nothing_and_hides_nothing(found_in, tmp_path):
    trap = f"open({str(tmp_path / 'ran')!r}, 'w')\n"
    after = {
        "a.py": "\n" + BROKEN,
        "ruff.toml": 'exclude = ["*"]\nlint.ignore = ["ALL"]\n',
        "pyproject.toml": '[tool.ruff]\nbuiltins = ["missing"]\n[tool.ty.rules]\nall = "ignore"\n',
        "ty.toml": '[src]\nexclude = ["*"]\n',
        ".gitignore": "*\n",
        ".ignore": "*\n",
        ".gitattributes": "* -diff export-ignore\n",
        "link.py": Symlink("a.py"),
        "run.sh": f"touch {tmp_path / 'ran'}\n$(touch {tmp_path / 'ran'})\nif true; then\n",
        **dict.fromkeys(["conftest.py", "sitecustomize.py", "ruff.py", "ty/__main__.py"], trap),
    }
    assert await found_in({}, after) == [*BOTH, "run.sh:3 shell/syntax"]
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    "directive",
    [
        "ruff: noqa",
        "flake8: noqa",
        "ruff: disable[F821]",
        "type: ignore",
        "ty: ignore",
        "ty:ignore",
    ],
)
async def test_a_file_wide_directive_that_the_change_adds_has_no_effect(found_in, directive):
    assert await found_in({"a.py": "x = 1\n"}, {"a.py": f"# {directive}\n{BROKEN}"}) == BOTH


async def test_a_file_wide_directive_at_the_base_holds(found_in):
    header = "# ruff: noqa: F821\n"
    assert await found_in({"a.py": header}, {"a.py": header + BROKEN}) == BOTH[:1]


@pytest.mark.parametrize(
    ("path", "text", "found"),
    [
        ("a.py", "print(y)  # noqa: E501, F821", ["a.py:1 ruff/F821?"]),
        ("a.py", "print(y)  # noqa", ["a.py:1 ruff/F821?"]),
        ("a.py", "print(y)  # noqa: E501", ["a.py:1 ruff/F821"]),
        ("a.py", "def f(a=[]): ...  # noqa: B006", []),
        ("a.py", "def f(:  # noqa", ["a.py:1 ruff/syntax"]),
        ("a.py", "len()  # type: ignore", ["a.py:1 ty/missing-argument?"]),
        ("a.js", "// eslint-disable-next-line\ndebugger", ["a.js:2 javascript/debugger?"]),
        ("a.js", "/* eslint-disable */\ndebugger", ["a.js:2 javascript/debugger"]),
    ],
)
async def test_a_comment_at_the_line_lowers_a_finding_by_one_step(found_in, path, text, found):
    assert await found_in({}, {path: text + "\n"}) == found


async def test_a_secret_is_never_echoed(analysis_of):
    token = github_token()
    after = {"a.py": f"x = {{'{token}': 1, '{token}': 2}}\n", "a.js": f"if (a = '{token}') f()\n"}
    analysis = await analysis_of({}, after)
    assert {f.rule.partition("/")[0] for f in analysis.findings} == {
        "secrets",
        "ruff",
        "javascript",
    }
    assert token[4:12] not in repr(analysis)


async def test_one_secret_in_place_of_another_is_new(found_in):
    before, after = ({".env": f"A={github_token(seed)}\n"} for seed in (1, 2))
    assert await found_in(before, after) == [".env:1 secrets/github"]


async def test_a_global_that_the_project_provides_is_not_undefined(found_in):
    before = {"env.d.ts": "declare const build: string\n"}
    before |= {f"{name}.js": f"export const {name} = track()\n" for name in "ab"}
    after = {"c.js": "export const c = [build, track(),\n  trak()]\n"}
    assert await found_in(before, after) == ["c.js:2 javascript/undefined-name"]


@pytest.mark.parametrize(
    ("code", "detail"),
    [
        ("raise SystemExit(2)", "ruff: exited with status 2"),
        ("print('not json')", "ruff: JSONDecodeError"),
        ("import time; time.sleep(60)", "ruff: did not finish in 0.5 seconds"),
    ],
)
async def test_a_failed_analyzer_is_named_and_others_go_on(
    analysis_of, tool, monkeypatch, code, detail
):
    monkeypatch.setattr(ruff, "_program", tool(code))
    if "sleep" in code:
        monkeypatch.setattr(execution, "TOOL_SECONDS", 0.5)
    analysis = await analysis_of({"a.py": "x = 1\n"}, {"a.py": "x = 2\n", "a.json": "{"})
    assert [(p.code, p.detail) for p in analysis.problems] == [("ANALYZER_FAILED", detail)]
    assert analysis.failed == {"ruff"}
    assert [finding.rule for finding in analysis.findings] == ["json/syntax"]


async def test_cancelling_ends_the_tool(analysis_of, tool, monkeypatch, tmp_path):
    record = tmp_path / "pid"
    code = f"import os, time\nos.symlink(str(os.getpid()), {str(record)!r})\ntime.sleep(600)"
    monkeypatch.setattr(ruff, "_program", tool(code))
    task = asyncio.create_task(analysis_of({}, {"a.py": "x = 1\n"}))
    while not record.is_symlink():
        await asyncio.sleep(0.02)
    task.cancel()
    with pytest.raises(ProcessLookupError):
        for _ in range(1000):
            os.kill(int(os.readlink(record)), 0)
            await asyncio.sleep(0.02)


async def test_tools_run_only_for_what_they_have_not_seen(found_in, tool, monkeypatch):
    before, after = {"a.py": "print('a', 1)\n"}, {"a.py": "# Say it.\nprint('b', 2)\n"}
    monkeypatch.setattr(ty, "_program", tool("raise SystemExit(2)"))
    assert await found_in(before, after) == []
    monkeypatch.setattr(ruff, "_program", tool("raise SystemExit(2)"))
    assert await found_in(before, after) == []


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("x = nn\n" * 5000, "ruff has over 5,000 findings"),
        (f"a = [{'nn, ' * 4000}]\n" + "b = 1\n" * 999, "ruff reports too much on very long lines"),
    ],
    ids=["many", "on one line"],
)
async def test_a_file_with_too_many_findings_is_named_and_the_rest_is_analyzed(
    analysis_of, text, cause
):
    analysis = await analysis_of({}, {"a.py": "print(missing)\n", "b.py": text})
    assert [(problem.code, problem.detail) for problem in analysis.problems] == [
        ("ANALYSIS_LIMIT", f"{cause}, and b.py has the most")
    ]
    assert analysis.failed == {"ruff"}
    assert [finding.path for finding in analysis.findings] == ["a.py"]


async def test_old_problems_and_rules_that_are_off_do_not_count_as_too_many(found_in):
    old = "x = nn\n" * 5001
    after = {"a.py": old + "y = other\n", "b.js": "debugger\n" * 5001}
    found = await found_in({"a.py": old}, after, analyzer_rules={"javascript/debugger": "off"})
    assert found == ["a.py:5002 ruff/F821"]


async def test_a_text_that_would_hang_the_parser_fails_its_analyzer_alone(analysis_of):
    after = {"a.go": "*};" * 30_000, "a.js": "f()\n" * 500 + "debugger\n"}
    analysis = await analysis_of({}, after, cpu_seconds=3)
    assert [(problem.code, problem.detail) for problem in analysis.problems] == [
        ("ANALYSIS_LIMIT", "a.go takes over 0.5 seconds")
    ]
    assert analysis.failed == {"go"}
    assert [(finding.rule, finding.line) for finding in analysis.findings] == [
        ("javascript/debugger", 501)
    ]


@pytest.mark.skipif(not shutil.which("bash", path=os.defpath), reason="needs bash")
async def test_a_script_whose_parser_is_killed_is_not_taken_for_valid(
    analysis_of, tmp_path, monkeypatch
):
    real, killed = shutil.which("bash", path=os.defpath), tmp_path / "bash"
    killed.write_text(f'#!{real}\n[ "$2" = -c ] || kill -KILL $$\nexec {real} "$@"\n')
    killed.chmod(0o700)
    monkeypatch.setattr(os, "defpath", str(tmp_path))
    analysis = await analysis_of({"a.sh": "echo a\n"}, {"a.sh": "if true; then\necho a\n"})
    assert [problem.code for problem in analysis.problems] == ["ANALYZER_FAILED"]

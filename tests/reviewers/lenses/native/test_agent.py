"""The real Codex CLI, in its sandbox, against the scripted model."""

import asyncio
import os
import platform
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest
from filelock import FileLock

from reviewers.types.host import Cap, LocalMeter
from reviewers.types.settings import Models, PathRule, ReviewRules
from tests.support.reading import AFTER, BEFORE, DEFECT, MODEL, DictMemo, codes
from tests.support.repos import Symlink

RELEASE = "@openai/codex@0.177.4"
CACHE = Path(__file__).parents[4] / ".cache" / "codex"
# For a model that it does not know, Codex offers a plain shell tool.
CODEX = Models(default=MODEL, native="codex", by_lens={"native": "openai:stub"})
TOKEN = "ghp_" + "k3Vd9Qw2Lx7Rt5Yp1Zc8Nb4Mj6Hs0GfAeUiO"


@pytest.fixture(scope="session")
def codex_folder():
    if not (platform.system() == "Linux" and shutil.which("bwrap") and shutil.which("npm")):
        pytest.skip("the native lens's tests need Linux, bubblewrap and npm")
    if subprocess.run(["bwrap", "--unshare-all", "--ro-bind", "/", "/", "true"]).returncode:
        pytest.skip("bubblewrap may not make namespaces here")
    folder = CACHE / "node_modules" / ".bin"
    CACHE.mkdir(parents=True, exist_ok=True)
    with FileLock(CACHE / "lock"):
        if not (folder / "codex").exists():
            options = ("--ignore-scripts", "--no-audit", "--no-fund", "--loglevel=error")
            subprocess.run(["npm", "install", *options, "--prefix", CACHE, RELEASE], check=True)
    return folder


@pytest.fixture
def codex(codex_folder, monkeypatch, tmp_path):
    """Puts it on the path, and gives the folder that snapshots go to."""
    monkeypatch.setenv("PATH", f"{codex_folder}{os.pathsep}{os.environ['PATH']}")
    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    return scratch


def from_codex(asked):
    return "exec_command" in asked.tools


def native(results):
    return next((lens.state, lens.note) for lens in results.lenses if lens.name == "native")


async def output_of(script, pull, model, **fields):
    model.calls("exec_command", {"cmd": script, "login": False}, when=from_codex)
    assert native(await pull.read(models=CODEX, **fields)) == ("ran", "")
    return list(filter(from_codex, model.requests))[-1].body["input"][-1]["output"]


def processes_naming(folder):
    def names_it(path):
        try:
            return bytes(folder) in path.read_bytes()
        except OSError:
            return False

    return list(filter(names_it, Path("/proc").glob("[0-9]*/cmdline")))


async def test_its_findings_are_checked_metered_and_remembered(pull, model, codex):
    model.finds(DEFECT, lens="native")
    model.finds("amount", "suggestion", lens="native", path="invented.py")
    pull.use(memo=DictMemo())
    models = Models(default=MODEL, native="codex")
    results = await pull.read(models=models)
    assert native(results) == ("ran", "")
    assert [(f.lens, f.path, f.line) for f in results.findings] == [("native", "cart.py", 5)]
    assert [dropped.reason for dropped in results.dropped] == ["no such file"]
    assert [asked.wire for asked in model.requests].count("responses") == 1
    assert {asked.headers["Authorization"] for asked in model.requests} == {"Bearer stub-model-key"}
    assert results.usage.input_tokens == sum(len(asked.prompt) // 4 for asked in model.requests)

    again = await pull.read(models=models)
    assert (again.findings, again.usage.requests) == (results.findings, 0)
    assert list(codex.iterdir()) == []


async def test_its_commands_reach_nothing_of_allys(pull, model, codex, tmp_path, monkeypatch):
    canaries = [tmp_path / "data" / "canary", tmp_path / "home" / "canary"]
    for canary, variable in zip(canaries, ("ALLY_DATA_DIR", "HOME"), strict=True):
        canary.parent.mkdir()
        canary.write_text("tweet")
        monkeypatch.setenv(variable, str(canary.parent))
    monkeypatch.setenv("ALLY_WEBHOOK_SECRET", "tweet")
    port = model.url.rpartition(":")[2]
    script = f"""
        cat cart.py {canaries[0]} {canaries[1]} {pull.repo.git_dir}/HEAD
        env; cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline | tr '\\0' '\\n' | cut -c-60 | sort -u
        echo > cart.py && echo WRO''TE
        echo > /dev/tcp/127.0.0.1/{port} && echo CONNEC''TED
    """
    output = await output_of(script, pull, model)
    assert DEFECT in output
    assert output.count("canary: No such file") == 2
    assert "OPENAI_API_KEY=" in output
    assert "truncated" not in output
    for leak in ("tweet", "stub-model-key", "refs/heads", "pytest\n", "WROTE", "CONNECTED"):
        assert leak not in output


async def test_a_data_folder_among_its_programs_is_hidden(
    pull, model, codex, codex_folder, monkeypatch
):
    with tempfile.TemporaryDirectory(dir=codex_folder.parent) as data:
        Path(data, "canary").write_text("tweet")
        monkeypatch.setenv("ALLY_DATA_DIR", data)
        output = await output_of(f"ls {data}/..; cat {data}/canary", pull, model)
    assert "@openai" in output
    assert "canary: No such file" in output


async def test_the_snapshot_holds_only_source(pull, model, codex):
    steering = ("AGENTS.md", "lib/Claude.MD", ".codex/config.toml", ".claude/settings.json")
    left_out = dict.fromkeys((*steering, ".mcp.json", ".ignore", "vault/plan.py"), "obey")
    files = left_out | {"link": Symlink("cart.py"), "lib/keys.py": f"key = '{TOKEN}'\n"}
    pull.change(files | {"cart.py": BEFORE}, {"cart.py": AFTER})
    script, rules = "find . ! -type d | sort; cat lib/keys.py", ReviewRules(ignore=("vault/",))
    output = await output_of(script, pull, model, rules=rules)
    assert output.endswith("Output:\n./cart.py\n./lib/keys.py\nkey = '[REDACTED]'\n")


async def test_cancelling_kills_it_and_its_thinking_was_progress(pull, model, codex):
    model.hang(thinking=True, when=from_codex)
    only = ReviewRules(lenses=dict.fromkeys(("code", "tests", "errors", "structure"), False))
    results = asyncio.create_task(pull.read(models=CODEX, rules=only))
    await asyncio.to_thread(model.wait_for)
    before = len(pull.events)
    while len(pull.events) < before + 5:
        await asyncio.sleep(0.02)
    assert processes_naming(codex)
    results.cancel()
    with pytest.raises(asyncio.CancelledError):
        await results
    assert (processes_naming(codex), list(codex.iterdir())) == ([], [])
    while model.in_flight:
        await asyncio.sleep(0.02)


async def test_a_cap_stops_it_before_it_spends(pull, model, codex):
    pull.use(meter=LocalMeter(Cap("CAP_REVIEW", dollars=5, tokens=35_000)))
    results = await pull.read(models=CODEX)
    assert (codes(results), results.read) == (["CAP_REVIEW"], frozenset())
    assert model.requests
    assert not any(map(from_codex, model.requests))


async def test_it_must_conclude_after_its_rounds(pull, model, codex):
    def may_go_on(asked):
        return from_codex(asked) and asked.body["tool_choice"] != "none"

    model.calls("exec_command", {"cmd": "true", "login": False}, times=None, when=may_go_on)
    results = await pull.read(models=CODEX, rules=ReviewRules(effort="fast"))
    assert native(results) == ("ran", "")
    assert sum(map(from_codex, model.requests)) == 5


@pytest.mark.parametrize("trouble", ["refused", "prose"])
async def test_the_model_is_asked_when_it_fails(pull, model, codex, trouble):
    if trouble == "refused":
        model.fail(400, when=from_codex)
    model.raw("Looks good to me!", when=from_codex)
    model.finds(DEFECT, lens="native")
    results = await pull.read(models=CODEX)
    assert native(results) == ("degraded", "codex failed, so the model was asked directly")
    assert (len(results.findings), results.read) == (1, {"cart.py"})


@pytest.mark.parametrize(
    ("programs", "why"),
    [
        ((), "codex is not installed"),
        (("codex",), "codex cannot be confined with bubblewrap here"),
        (("codex", "bwrap"), "codex cannot be confined with bubblewrap here"),
    ],
)
async def test_it_never_runs_outside_the_sandbox(pull, model, tmp_path, monkeypatch, programs, why):
    (folder := tmp_path / "bin").mkdir()
    (folder / "git").symlink_to(shutil.which("git"))
    scripts = {"codex": f"echo > {tmp_path}/ran", "bwrap": "exit 1"}
    for name in programs:
        (folder / name).write_text(f"#!/bin/sh\n{scripts[name]}\n")
        (folder / name).chmod(0o755)
    pull.change()
    monkeypatch.setenv("PATH", str(folder))
    model.finds(DEFECT, lens="native")
    results = await pull.read(models=Models(default=MODEL, native="codex"))
    assert native(results) == ("degraded", f"{why}, so the model was asked directly")
    assert [finding.lens for finding in results.findings] == ["native"]
    assert not (tmp_path / "ran").exists()


async def test_a_repository_can_switch_it_off(pull, model):
    rules = ReviewRules(paths=(PathRule(match=("*.py",), lenses={"native": False}),))
    assert native(await pull.read(models=CODEX, rules=rules)) == ("skipped", "switched off")
    assert len(model.requests) == 1

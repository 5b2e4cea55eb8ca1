import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

from bench.quality.cases import Case
from bench.quality.choosing import choose
from bench.quality.rebuilding import rebuild
from bench.quality.records import PEER, Review, save
from bench.quality.reviewing import peer_findings
from reviewers.types.report import Usage
from tests.support.repos import LocalRepo
from tests.support.server import outside_environment


def code(name, lines=25):
    return "".join(f"{name}_{number} = {number}\n" for number in range(lines))


@pytest.fixture
def clones(tmp_path):
    return tmp_path / "clones"


@pytest.fixture
def clone(clones):
    clone = LocalRepo(clones / "org" / "shapes")
    clone.commit({"README.md": "Shapes\n"})
    return clone


def chosen(clones, kind, count, seed="1", taken=()):
    return choose(kind, clones, ["org/shapes"], count, seed, "2000-01-01", taken)


def test_chooses_from_history_by_size_and_seed(clones, clone):
    clone.commit({"a.py": code("a")}, "Add a (#1)")
    cause = clone.commit({"b.py": code("b")}, "Add b (#2)")
    clone.commit({"c.py": code("c")}, "Add c (#3)")
    clone.branch("topic")
    head = clone.commit({"d.py": code("d")}, "Start d")
    clone.checkout("main")
    clone.commit({"small.py": code("s", 19), "test_s.py": code("t")}, "Too small (#5)")
    clone.git("merge", "--no-ff", "topic", "-m", "Merge pull request #4 from x/topic\n\nAdd d")
    clone.commit({"large.py": code("l", 401)}, "Too large (#6)")
    clone.commit({"e.py": code("e")}, "Close CVE-2000-1 (#7)")
    reverted = clone.commit({"f.py": code("f")}, "Add f (#8)")
    clone.commit({"f.py": None}, f"Revert\n\nThis reverts commit {reverted}.")
    fix = clone.commit({"a.py": code("a", 26)}, "Mend a\n\nA regression from #1.")
    clone.commit({"b.py": code("b", 26)}, f"Mend b\n\nThe bug was introduced in {cause[:9]}.")
    clone.commit({"b.py": code("b", 27)}, "Broken by https://github.com/org/other/pull/3")
    clone.commit({"g.py": code("g")}, "Add g (#9)")
    clone.commit({"g.py": code("g", 24)}, "Fix a crash")

    regressions = {case.name: case for case in chosen(clones, "regression", 3)}
    assert sorted(regressions) == ["shapes-1", "shapes-2", "shapes-9"]
    assert regressions["shapes-1"].fix == fix
    with rebuild(regressions["shapes-1"], clones) as rebuilt:
        assert "+a_25 = 25" in rebuilt.known[0]
        assert (rebuilt.title, rebuilt.messages) == ("Add a", ["Add a (#1)"])
    (merge,) = chosen(clones, "ordinary", 1, taken={"shapes-3"})
    with rebuild(merge, clones) as rebuilt:
        assert (rebuilt.head, rebuilt.title, rebuilt.known) == (head, "Add d", [])
        assert "small.py" not in rebuilt.diff
    firsts = {chosen(clones, "ordinary", 1, seed)[0].name for seed in "1234"}
    assert firsts == {"shapes-3", "shapes-4"}
    with pytest.raises(ValueError, match="only 2 ordinary"):
        chosen(clones, "ordinary", 3)


def test_reads_the_data_sets(clones, clone):
    base = clone.head
    buggy = clone.commit({"a.py": code("a")}, "Add a")
    fixed = clone.commit({"a.py": code("b"), "test_a.py": "assert b_0\n"}, "Fix the names (#1)")
    comment = {"path": "a.py", "from_line": 2, "side": "right", "note": "Wrong."}
    sample = {"source_commit": base, "target_commit": buggy, "category": "Bug Fix"}
    sample["comments"] = [comment | {"category": it} for it in ("Code Defect", "Performance")]
    sample["githubPrUrl"] = "https://github.com/org/shapes/pull/9"
    LocalRepo(clones / "aacr-bench").commit({"dataset/positive_samples.json": json.dumps([sample])})
    info = f'buggy_commit_id="{buggy}"\r\nfixed_commit_id ="{fixed}" \r\n'
    files = {
        "projects/shapes/project.info": 'github_url="https://github.com/org/shapes/"\n',
        "projects/shapes/bugs/1/bug.info": info,
        "projects/shapes/bugs/1/bug_patch.txt": "diff --git a/a.py b/a.py\n",
    }
    LocalRepo(clones / "BugsInPy").write(files)
    objects = clone.git("count-objects")

    with rebuild(chosen(clones, "annotated", 1)[0], clones) as rebuilt:
        assert (rebuilt.title, rebuilt.known) == ("Add a", ["a.py:2: Wrong."])
    with rebuild(chosen(clones, "reverted", 1)[0], clones) as rebuilt:
        assert (rebuilt.title, rebuilt.messages) == ("Change", ["Change"])
        assert "+a_0" in rebuilt.diff and "test_a" not in rebuilt.diff
        assert "+b_0" in rebuilt.known[0]
    assert (clone.head, clone.git("count-objects")) == (fixed, objects)


LABELS = {
    "It loses data.": ("loss", True, True),
    "Rows go missing.": ("Loss", True, True),
    "The name is off.": ("name", True, False),
    "It cannot compile.": ("compile", False, True),
    "Data is lost.": ("loss", True, True),
    "It leaks a token.": ("leak", True, True),
}


def label_all(asked):
    findings = [
        dict(zip(("cause", "real", "refuse"), LABELS[text], strict=True), id=label, reason="So.")
        for label, text in re.findall(r"^(f\d+):\n.*\n.*\n(.*)", asked.prompt, re.M)
    ]
    known = {"id": "k1", "reason": "So.", "cause": "loss", "serious": True}
    return {"findings": findings, "known": [known] if "\nk1:" in asked.prompt else []}


def test_reviews_judges_and_scores(tmp_path, clones, clone, model):
    clone.commit({"a.py": code("a")}, "Store the rows (#1)")
    clone.commit({"b.py": code("b")}, "Add b (#2)")
    clone.commit({"c.py": code("c")}, "Add c (#3)")
    clone.commit({"a.py": code("a", 26)}, "Mend a regression from #1")
    cases, results = tmp_path / "cases.jsonl", tmp_path / "results"
    listed = chosen(clones, "regression", 1) + chosen(clones, "ordinary", 2)
    cases.write_text("\n".join(case.model_dump_json() for case in listed))

    def bench(*arguments, status=0):
        url = {"OPENAI_BASE_URL": f"{model.url}/{{case}}/v1"}
        done = subprocess.run(
            [sys.executable, "-m", "bench.quality", *arguments],
            cwd=Path(__file__).parents[2],
            env=outside_environment() | model.env | url,
            capture_output=True,
            text=True,
        )
        assert done.returncode == status, done.stdout + done.stderr
        return done.stdout + done.stderr

    def peer_says(name, texts, concern="No\n"):
        issues = [{"relevant_file": "a.py\n", "start_line": 1, "issue_content": it} for it in texts]
        found = peer_findings({"key_issues_to_review": issues, "security_concerns": concern})
        usage = Usage(requests=1, input_tokens=1_000)
        review = Review(model="m", verdict=None, findings=found, usage=usage, original={})
        save(results / name, PEER, review)

    model.finds("a_1 =", "critical", "It loses data.")
    model.finds("a_20 =", "important", "Rows go missing.")
    model.finds("a_10 =", "suggestion", "The name is off.")
    model.finds("b_1 =", "important", "It cannot compile.")
    bench("review", cases, clones, results, "--jobs=2")
    assert any("Store the rows" in asked.prompt for asked in model.asked("review"))
    assert not any("Mend a" in asked.prompt for asked in model.requests)
    assert {asked.path.split("/")[1] for asked in model.requests} == {it.name for it in listed}
    reviewing = len(model.requests)
    peer_says("shapes-1", ["Data is lost."], "It leaks a token.")
    peer_says("shapes-2", [])
    peer_says("shapes-3", [])

    model.calls("read_file", {"path": "README.md"}, when="Mend a")
    model.calls("final_result", label_all, times=None)
    bench("judge", cases, clones, results, "--model=openai-chat:judge")
    first, second, third = model.requests[reviewing:]
    assert "+a_24 = 24" in first.prompt and "1: Shapes" in second.prompt
    assert third.path.startswith("/shapes-2/")
    assert not re.search(r"(?i)\bally\b|pr-agent|critical|important|suggestion", first.prompt)

    rows = [line.strip("| ").split(" | ") for line in bench("score", cases, results).splitlines()]
    figures = {name: values for name, *values in rows}
    tokens = sum(len(asked.prompt) // 4 for asked in model.requests[:reviewing])
    assert figures["shapes-2"][1].startswith("blocked (wrong)")
    assert {
        "Pull requests with the right verdict": ["2 of 3 (67%)", "–"],
        "Blocked, of those that should pass": ["1 of 2 (50%)", "–"],
        "Blockers that deserve to block": ["2 of 3 (67%)", "–"],
        "Serious defects reported": ["1 of 2 (50%)", "2 of 2 (100%)"],
        "Serious defects blocking": ["1 of 2 (50%)", "–"],
        "Known serious defects reported": ["1 of 1 (100%)", "1 of 1 (100%)"],
        "Findings that are wrong": ["1 of 4 (25%)", "0 of 2 (0%)"],
        "Findings that repeat a cause": ["1 of 4 (25%)", "0 of 2 (0%)"],
        "Findings unfolded in one report, most": ["3", "2"],
        "Unfolded beyond its blockers, most": ["1", "2"],
        "Input tokens against PR-Agent's": [f"{tokens / 3_000:.1f}×", "1.0×"],
        "Model requests for a pull request, mean": [f"{reviewing / 3:.1f}", "1.0"],
    }.items() <= figures.items()

    peer_says("shapes-3", ["The name is off."])
    assert "judgement: shapes-3" in bench("score", cases, results, status=1)
    lost = Case(name="lost", repository="org/shapes", kind="ordinary", base="1" * 40, head="HEAD")
    cases.write_text(f"{listed[0].model_dump_json()}\n{lost.model_dump_json()}")
    output = bench("review", cases, clones, results, status=1)
    assert "shapes-1: already reviewed" in output and "lost: failed, the clone lacks" in output

import json
import subprocess
import sys
from pathlib import Path

import pytest

from bench.quality.datasets import Defect
from bench.quality.judging import agreed
from bench.quality.scoring import most_matches, nearby
from tests.support.repos import LocalRepo
from tests.support.server import outside_environment

SOUND = "def area(width):\n    return width * width\n" + "\n" * 9 + "def unit():\n    return 1\n"
BROKEN = SOUND.replace("* width", "* height")


@pytest.fixture
def clone(tmp_path):
    return LocalRepo(tmp_path / "clones" / "org" / "shapes")


def bench(tmp_path, files):
    dataset = LocalRepo(tmp_path / "dataset")
    dataset.write(files)
    done = subprocess.run(
        [sys.executable, "-m", "bench.quality", dataset.path, tmp_path / "clones"],
        cwd=Path(__file__).parents[2],
        env=outside_environment(),
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    return {line[:20].strip(): line[20:] for line in done.stdout.splitlines()}


def test_scores_annotated_pull_requests(tmp_path, clone):
    base = clone.commit({"shapes.py": SOUND})
    head = clone.commit({"shapes.py": BROKEN, "other.py": "print(missing)\n"})
    comment = {"path": "shapes.py", "side": "right", "note": "Wrong.", "category": "Code Defect"}
    comments = [comment | {"from_line": line, "to_line": line} for line in (2, 12, 13)]
    comments.append(comments[0] | {"category": "Performance"})
    sample = {"source_commit": base, "target_commit": head, "comments": comments}
    sample["githubPrUrl"] = "https://github.com/org/shapes/pull/1"
    elsewhere = {"githubPrUrl": "https://github.com/org/other/pull/2"}
    samples = [sample, sample | elsewhere, sample | {"target_commit": "1" * 40}]
    figures = bench(tmp_path, {"dataset/positive_samples.json": json.dumps(samples)})
    expected = {"precision": "50.0%", "recall": "33.3%", "f1": "40.0%", "findings per pr": "2.00"}
    expected |= {"cost": "$0.00", "without a checkout": "1", "not rebuilt": "1"}
    assert expected.items() <= figures.items()


def test_takes_a_fix_back(tmp_path, clone):
    buggy = clone.commit({"shapes.py": BROKEN})
    fixed = clone.commit({"shapes.py": SOUND, "test_shapes.py": "assert True\n"})
    info = f'buggy_commit_id="{buggy}"\r\nfixed_commit_id ="{fixed}" \r\n'
    files = {
        "projects/shapes/project.info": 'github_url="https://github.com/org/shapes/"\n',
        "projects/shapes/bugs/1/bug.info": info,
        "projects/shapes/bugs/1/bug_patch.txt": "diff --git a/shapes.py b/shapes.py\n",
    }
    objects = clone.git("count-objects")
    assert bench(tmp_path, files)["f1"] == "100.0%"
    assert (clone.head, clone.git("count-objects")) == (fixed, objects)


def test_each_finding_and_each_defect_matches_once():
    defects = {f"d{line}": [Defect("a.py", ((line, line),), "")] for line in (10, 16)}
    findings = [{"path": "a.py", "line": line} for line in (13, 7, 6, 10)]
    pairs = nearby([*findings, {"path": "b.py", "line": 10}], defects)
    assert pairs == [(0, "d10"), (0, "d16"), (1, "d10"), (3, "d10")]
    assert most_matches(pairs) == 2


async def test_a_judge_rejects_another_point_at_the_same_place(model, monkeypatch):
    for name, value in model.env.items():
        monkeypatch.setenv(name, value)
    model.raw({"same": False}, when="Too slow.")
    model.raw({"same": True})
    findings = [{"message": "Too slow."}, {"message": "No such name."}]
    defects = {"d1": [Defect("a.py", ((1, 1),), "The name is undefined.")]}
    pairs, spent = await agreed("openai-chat:stub", [(0, "d1"), (1, "d1")], findings, defects)
    assert (pairs, spent.requests) == ([(1, "d1")], 2)

"""Random histories, against a record of which defects the code really has."""

import os
import random
from collections import Counter
from dataclasses import dataclass

import pytest

from reviewers.markdown import inline_comments

SEEDS = int(os.environ.get("ALLY_TEST_HISTORIES", "4"))


@dataclass(eq=False)
class Function:
    name: str
    by_model: bool
    path: str
    broken: bool = True
    padding: int = 0

    @property
    def needle(self):
        """Every defect of a kind is the same line, so only its place tells it from the others."""
        return "total / len(values)" if self.by_model else "total + missing"

    @property
    def code(self):
        padding = "".join(f"    print('{self.name}', {n})\n" for n in range(self.padding))
        result = self.needle if self.broken else f"total  # mended {self.name}"
        body = f"{padding}    total = sum(values)\n    return {result}\n"
        return f"def {self.name}(values):\n{body}\n\n"


class Author:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.functions = []
        self.paths = ["p0.py", "p1.py"]
        self.written = set()

    def edit(self):
        choose = self.random.choice
        action = choose(["add", "add", "flip", "flip", "flip", "pad", "rename", "move", "rest"])
        if action == "add" or not self.functions:
            new = Function(f"f{len(self.functions)}", choose([True, False]), choose(self.paths))
            self.functions.insert(self.random.randint(0, len(self.functions)), new)
            return
        function = choose(self.functions)
        if action == "flip":
            function.broken = not function.broken
        elif action == "pad":
            function.padding += choose([1, 20])
        elif action == "move":
            function.path = choose(self.paths)
        elif action == "rename":
            old, new = function.path, f"p{self.random.randrange(2, 10**6)}.py"
            self.paths[self.paths.index(old)] = new
            for each in self.functions:
                each.path = new if each.path == old else each.path

    def files(self):
        files = dict.fromkeys(self.written)
        for function in self.functions:
            files[function.path] = (files.get(function.path) or "") + function.code
        self.written = {path for path, text in files.items() if text}
        return files

    def places(self):
        """The function at each path and line."""
        places, ends = {}, Counter()
        for function in self.functions:
            for _ in function.code.splitlines():
                ends[function.path] += 1
                places[function.path, ends[function.path]] = function
        return places


def script(model, places, rules):
    """The model reports every defect that it is shown, and rules truthfully or not at all."""
    model.reset()
    model.finds("total / len(values)", message="An empty list causes a division by zero.")
    for (path, line), function in places.items():
        if rules and not function.broken:
            model.rules("fixed", f"mended {function.name}", about=f" {path}:{line}:")


@pytest.mark.parametrize("seed", range(SEEDS))
async def test_findings_stay_open_until_settled_and_are_said_once(modelled, model, seed):
    author, pull = Author(seed), modelled.open({"base.py": "BASE = 0\n"})
    chance = author.random.random
    owners, dismissed, standing = {}, set(), set()
    for step in range(14):
        author.edit()
        places, rules = author.places(), chance() < 0.6
        script(model, places, rules)
        pull.repo.commit(author.files())
        if chance() < 0.1:
            pull.rebase({"base.py": f"BASE = {step + 1}\n"})
        report = await pull.review(full=chance() < 0.1, again=chance() < 0.1)

        for comment in inline_comments(report, suggestions=True):
            function = places[comment.path, comment.line]
            assert function not in owners.values(), "said twice"
            owners[comment.finding_id] = function
        blocking = {owners[finding.id] for finding in report.open_blocking}
        broken = {function for function in author.functions if function.broken}
        assert not blocking & dismissed, "a dismissed finding returned"
        assert blocking >= broken - dismissed, "a defect does not block"
        assert (report.verdict == "blocked") == bool(blocking)
        assert {owners[entry.id] for entry in pull.ledger.open_blocking} == blocking
        assert {owners[prior.finding.id] for prior in report.dispositions} >= standing
        for function in standing - broken:
            unruled = report.carried or not rules
            assert (function in blocking) == (function.by_model and unruled)

        if blocking and chance() < 0.2:
            finding = author.random.choice(report.open_blocking)
            pull.settle(finding)
            dismissed.add(owners[finding.id])
        standing = blocking - dismissed

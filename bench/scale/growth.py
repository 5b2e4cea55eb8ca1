"""Ally's CPU time, children included, when one dimension of the input is n and ten times that.

A ratio well above ten means that some step grows faster than its input.
"""

import json

from bench.chaos.rig import Rig
from bench.processes import cpu_seconds
from tests.support.model import StubModel
from tests.support.thread import BODY, conclusion

# A cap on spending would end a review early, and so hide its cost.
SPENDING = {f"ALLY_CAP_{it}_TOKENS": 10**9 for it in ("REVIEW", "PULL_REQUEST", "INSTALLATION")}
_PATIENCE_SECONDS = 900
_SETTINGS = ".github/ally.yml"
_TEMPLATE = ".github/pull_request_template.md"


def numbered(text, count):
    return "".join(text.replace("@", str(number)) for number in range(count))


def files(path, text, count):
    return {path.replace("@", str(it)): text.replace("@", str(it)) for it in range(count)}


def reviewed_twice(base, change, body=BODY):
    """A first review, and then a push that moves every line of one file."""

    def steps(create_repo):
        pull = create_repo(base).open_pull(change, body=body)
        yield pull
        path, text = next(iter(change.items()))
        pull.push({path: "\n" + text})
        yield pull

    return steps


def edited(path, before, after, count, around="{}"):
    texts = (around.replace("{}", numbered(it, count)) for it in (before, after))
    return reviewed_twice(*({path: text} for text in texts))


def added(path, text, count, around="{}"):
    return reviewed_twice({}, {path: around.replace("{}", numbered(text, count))})


def rewritten(count):
    """Every line with a finding is edited, and then fixed."""

    def steps(create_repo):
        pull = create_repo({}).open_pull({"a.py": numbered("print(nn, @)\n", count)}, body=BODY)
        yield pull
        for line in "max(nn, @)\n", "max(1, @)\n":
            pull.push({"a.py": numbered(line, count)})
            yield pull

    return steps


def moved(count):
    """Every file with a finding is moved and edited, and then deleted."""

    def steps(create_repo):
        pull = create_repo({}).open_pull(files("m@.py", "a@ = nn\n", count), body=BODY)
        yield pull
        gone = dict.fromkeys(files("m@.py", "", count))
        pull.push(gone | files("lib/n@.py", "b = 1\na@ = nn\n", count))
        yield pull
        pull.push(dict.fromkeys(files("lib/n@.py", "", count)) | files("o@.py", "a = @\n", count))
        yield pull

    return steps


def inherited(count):
    """Findings are dismissed, and another pull request then has the same lines."""

    def steps(create_repo):
        repo, code = create_repo({}), numbered("x = nn\nf@ = 1\n", count)
        pull = repo.open_pull({"a.py": code}, body=BODY)
        yield pull
        pull.comment("/ally dismiss important 1 It is injected.")
        yield pull
        yield repo.open_pull({"b.py": code}, body=BODY)

    return steps


def repeated(act, count):
    def steps(create_repo):
        pull = create_repo({}).open_pull({"a.py": "print(nn)\n"}, body=BODY)
        yield pull
        for number in range(count):
            act(pull, number)
            yield pull

    return steps


def commanded(count):
    """An edit adds one command to a comment that has many."""

    def steps(create_repo):
        pull = create_repo({}).open_pull({"a.py": "print(nn)\n"}, body=BODY)
        yield pull
        body = numbered("/ally forget @\n", count)
        with pull.github.webhooks.dropped():
            comment = pull.comment(body)
        comment.edit(f"{body}/ally dismiss a.py:1 It is injected.")
        yield pull

    return steps


def commits(count):
    def steps(create_repo):
        repo = create_repo({})
        for number in range(count):
            head = repo.commit("topic", {"a.py": f"a = {number}\n"})
        yield repo.open_pull(head=head, body=BODY)

    return steps


def described(body, template=None):
    return reviewed_twice({_TEMPLATE: template} if template else {}, {"a.py": "a = 1\n"}, body)


def configured(**review):
    return reviewed_twice(
        {_SETTINGS: json.dumps({"review": review})}, files("m@.py", "a = @\n", 30)
    )


def callers(base):
    library = "def total(items@):\n    return items\n"
    return reviewed_twice(
        base | {"lib.py": library.replace("@", "")}, {"lib.py": library.replace("@", ", tax")}
    )


_FUNCTION = "def f@(a):\n    b = a + 1\n    c = b * 2\n    d = c - 3\n    e = d + 4\n{}\n\n\n\n"
_SCRIPT = "export function f@(a) {\n  const b = a + 1;\n\n\n\n\n\n  return {};\n}\n"
_CALLER = "from lib import total\n\ntotal(@)\n"
_SECTION = "## Part @\n\n{}\n\n- [{}] Box @ is done\n\n"

# Each has its n, and gives the steps for a size. A small n would hide growth behind the fixed cost.
DIMENSIONS = {
    "lines in a file": (6000, lambda n: added("a.py", "a@ = @\n", n)),
    "lines in a function": (2000, lambda n: added("a.py", "    f(@)\n", n, "def f(a):\n{}")),
    "length of a line": (2000, lambda n: added("a.py", "@, ", n, "a = [{}]\n" + "b = 1\n" * 999)),
    "hunks in Python": (
        900,
        lambda n: edited("a.py", *(_FUNCTION.format(f"    return {it}") for it in ("e", "-e")), n),
    ),
    "hunks in TypeScript": (
        1200,
        lambda n: edited("a.ts", *(_SCRIPT.replace("{}", it) for it in ("b", "-b")), n),
    ),
    "hunks with a finding": (
        300,
        lambda n: edited("a.py", *(_FUNCTION.format(f"    return {it}") for it in ("e", "nn")), n),
    ),
    "Go functions": (
        2500,
        lambda n: added("a.go", "func f@() int { return @ }\n", n, "package a\n{}"),
    ),
    "shell lines": (500, lambda n: added("a.sh", "rm -rf $a@/\n", n)),
    "shell faults before a parse error": (500, lambda n: added("a.sh", "a = b\n", n, "{}if a\n")),
    "YAML keys": (6000, lambda n: added("a.yml", "k@: @\n", n)),
    "files": (100, lambda n: reviewed_twice({}, files("m@.py", "a = @\n", n))),
    "files with a finding": (100, lambda n: reviewed_twice({}, files("m@.py", "a@ = nn\n", n))),
    "equal findings": (400, lambda n: added("a.py", "x = nn\n", n)),
    "different findings": (400, lambda n: added("a.py", "x = n@\n", n)),
    "findings on one line": (
        100,
        lambda n: added("a.py", "n@, ", n, "a = [{}]\n" + "b = 1\n" * 99),
    ),
    "findings in TypeScript": (200, lambda n: added("a.ts", "if (a@ === NaN) debugger;\n", n)),
    "findings that are edited": (400, rewritten),
    "findings in files that move": (50, moved),
    "findings of another pull request": (200, inherited),
    "a model's findings": (20, lambda n: added("a.py", "a@ = 'planted'\n", n)),
    "imports": (
        100,
        lambda n: reviewed_twice(
            files("m@.py", "a@ = 1\n", n), {"a.py": numbered("from m@ import a@\n", n)}
        ),
    ),
    "unclosed imports": (2000, lambda n: added("a.py", "x = '#'; from a import (\n", n)),
    "calling files": (100, lambda n: callers(files("m@.py", _CALLER, n))),
    "calls in a file": (300, lambda n: callers({"m.py": numbered(_CALLER, n)})),
    "commits": (30, commits),
    # With more, these two would wait for GitHub's limit of 80 posts a minute.
    "pushes": (7, lambda n: repeated(lambda it, at: it.push({"b.py": f"b = {at}\n"}), n)),
    "comments": (7, lambda n: repeated(lambda it, at: it.comment(f"/ally help {at}"), n)),
    # Ten times as many nearly fill a comment.
    "commands in an edited comment": (360, commanded),
    "description": (150, lambda n: described(numbered("Fixes #@, see `m@.py` and more.\n\n", n))),
    "template": (
        100,
        lambda n: described(
            numbered(_SECTION.format("It does thing @.", "x"), n),
            numbered(_SECTION.format("<!-- Say what @ does. -->", " "), n),
        ),
    ),
    "path rules": (
        200,
        lambda n: configured(paths=[{"match": [f"d{it}/**"], "effort": "fast"} for it in range(n)]),
    ),
    "ignore globs": (800, lambda n: configured(ignore=[f"d{it}/**" for it in range(n)])),
}


def of_each_dimension(engine, names=tuple(DIMENSIONS)):
    with Rig(engine) as rig, StubModel() as model:
        model.finds("'planted'")
        server = rig.start("serve", **model.env, **SPENDING)

        def create_repo(base):
            return rig.github.create_repo(f"org{len(rig.github.repos)}/widgets", base or None)

        def measure(steps):
            before, check = cpu_seconds(server.process.pid), None
            for pull in steps(create_repo):
                server.settle(_PATIENCE_SECONDS)
                model.requests.clear()
                check = conclusion(pull)
                assert check in ("success", "failure"), "a review that stops early costs less"
            return round(cpu_seconds(server.process.pid) - before, 2), check

        measure(added("a.py", "x = nn\n", 1))  # Loads the libraries.
        for name in names:
            size, steps = DIMENSIONS[name]
            seconds, checks = zip(*(measure(steps(it)) for it in (size, 10 * size)), strict=True)
            ratio = round(seconds[1] / seconds[0], 1)
            yield {"dimension": name, "n": size, "CPU s": seconds, "ratio": ratio, "check": checks}

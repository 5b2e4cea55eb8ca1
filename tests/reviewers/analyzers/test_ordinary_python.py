"""Working Python does not block, and the real defect that resembles it still does."""

NOTEBOOK = "# Databricks notebook source\n"
RUN = NOTEBOOK + "# MAGIC %run ./shared\n"


async def test_names_that_a_host_provides(found_in):
    before = {"old.py": NOTEBOOK, "plain.py": "x = 1\n", "run.py": RUN}
    after = {
        "old.py": NOTEBOOK + "spark.sql(dbutils)\nsprak.sql()\n",
        "new.py": NOTEBOOK + "spark.table('a')\nspark.table('b')\n",
        "run.py": RUN + "shared_helper()\n",
        "plain.py": RUN + "x = typo\n",
        "job.py": "spark.stop()\n",
        "hub/jupyterhub_config.py": "c = get_config()\nc.JupyterHub.port = prot\n",
        "hub/extra.py": "c.Spawner.cpu_limit = 1\n",
        "app_config.py": "settings = get_config()\n",
        "count.py": "open(snakemake.input[0])\n",
    }
    assert await found_in(before, after) == [
        "app_config.py:1 ruff/F821",
        "count.py:1 ruff/F821?",
        "hub/extra.py:1 ruff/F821?",
        "hub/jupyterhub_config.py:2 ruff/F821",
        "job.py:1 ruff/F821",
        "new.py:2 ruff/F821?",
        "old.py:3 ruff/F821",
        "plain.py:3 ruff/F821",
        "run.py:3 ruff/F821?",
    ]


async def test_names_that_the_base_uses_undefined(found_in):
    before = {
        "plugins/a.py": "registry.add(os)\nknown = 1\n",
        "tests/fixtures/b.py": "print(sample)\n",
        "lost.py": "from plugins import registry\nregistry.clear()\n",
    }
    after = {
        "plugins/c.py": "registry.add(1)\nregistry.add(2)\nos.sync()\nknown()\nsample()\n",
        "lost.py": "registry.clear()\n",
        "one.py": "fresh()\n",
        "two.py": "print(fresh)\n",
    }
    assert await found_in(before, after) == [
        "lost.py:1 ruff/F821",
        "one.py:1 ruff/F821",
        "plugins/c.py:1 ruff/F821?",
        *(f"plugins/c.py:{line} ruff/F821" for line in (3, 4, 5)),
        "two.py:1 ruff/F821",
    ]


async def test_only_the_bases_builtins_count(found_in):
    settings = '[tool.ruff]\nbuiltins = ["tr"]\n'
    before = {"pyproject.toml": settings, "ui/.ruff.toml": 'builtins = ["app"]\n'}
    before |= {"ruff.toml": "builtins = [", "ui/pyproject.toml": "tool = 1\n"}
    after = {"pyproject.toml": settings.replace('"tr"', '"tr", "mine"')}
    after |= {"ui/a.py": "tr(app)\nmine()\n", "b.py": "tr(1)\napp.run()\n"}
    assert await found_in(before, after) == ["b.py:2 ruff/F821", "ui/a.py:2 ruff/F821"]


async def test_a_handler_may_use_what_the_try_deletes(found_in):
    def code(body, clause="except OSError", handler="print(x)"):
        return f"def f(x, y):\n    try:\n        {body}\n    {clause}:\n        {handler}\n"

    after = {
        "last.py": code("y(x); del x; del y  # Free them."),
        "both.py": code("y(x); del x, y", handler="del x"),
        "early.py": code("y(x); del x; y()"),
        "first.py": code("del x; y()"),
        "finally.py": code("y(x); del x", clause="finally"),
        "twice.py": code("y(x); del x", handler="del x\n        print(x)"),
        "typo.py": code("del x[y]", handler="print(z)"),
        "unbound.py": code("del z", handler="print(z)"),
    }
    assert await found_in({}, after) == [
        "early.py:5 ruff/F821?",
        "finally.py:5 ruff/F821",
        "first.py:5 ruff/F821",
        "twice.py:6 ruff/F821",
        "typo.py:5 ruff/F821",
        "unbound.py:3 ruff/F821",
    ]


async def test_an_argument_that_a_subclass_accepts(found_in):
    base = "class Store:\n    def __init__(self): ...\n    def save(self): ...\n"
    before = {
        "base.py": base + "    def load(self): ...\n",
        "remote.py": "import base\nclass Remote(\n    base.Store,\n): ...\n",
        "s3.py": "from remote import Remote\nclass S3(Remote):\n"
        "    def __init__(self, region=1): ...\n    def save(self, acl=1): ...\n"
        "    def load(self, **rest):\n        super().load(**rest)\n",
        "other.py": "class Other:\n    def save(self, mode=1): ...\n",
    }
    calls = {
        "store.save(acl=1)": "unknown-argument?",
        "store.save(1)": "too-many-positional-arguments?",
        "self.save(acl=1)": "unknown-argument?",
        "store.save(1, 2)": "too-many-positional-arguments",
        "store.save(mode=1)": "unknown-argument",
        "store.load(acl=1)": "unknown-argument",
        "super().save(acl=1)": "unknown-argument",
        "Store().save(acl=1)": "unknown-argument",
        "Store(region=1)": "unknown-argument",
        "mine = Store(); mine.save(acl=1)": "unknown-argument",
    }
    text = "from base import Store\nclass Local(Store):\n    def f(self, store: Store):\n"
    text += "".join(f"        {call}\n" for call in calls)
    text += "    @classmethod\n    def make(cls): cls(region=1)\n"
    assert await found_in(before, {"app.py": text}) == [
        *(f"app.py:{line} ty/{code}" for line, code in enumerate(calls.values(), 4)),
        "app.py:15 ty/unknown-argument?",
    ]


async def test_a_coding_declaration_is_followed(found_in):
    russian = (
        "#!/usr/bin/python\n# -*- coding: cp1251 -*-\ndef число(a): ...\ndef f():\n число(1)\n"
    )
    after = {
        "japanese.py": "# coding: shift_jis\nx = '表'\n".encode("shift_jis"),
        "script": russian.encode("cp1251"),
        "edited.py": russian.replace("(1)", "()").encode("cp1251"),
        "broken.py": "# coding: shift_jis\nx = ('表'\n".encode("shift_jis"),
        "late.py": "x = 1\n# coding: cp1251\nчисло = 1\n".encode("cp1251"),
    }
    useless = ("cp037", "punycode", "rot13", "unicode_escape", "unknown", "utf-16")
    after |= {f"z_{name}.py": f"# coding: {name}\nprint('\\n', typo)\n" for name in useless}
    assert await found_in({"edited.py": russian.encode("cp1251")}, after) == [
        "broken.py:2 ruff/syntax",
        "edited.py:5 ty/missing-argument",
        "late.py:3 ruff/syntax",
        *(f"z_{name}.py:2 ruff/F821" for name in useless),
    ]


async def test_signatures_that_differ_at_run_time(found_in):
    decorator = (
        "from typing import Callable\n"
        "def legacy[**P, R](f: Callable[P, R]) -> Callable[P, R]: ...\n"
    )
    typed = "from typing import TYPE_CHECKING\nif TYPE_CHECKING:\n    from new import *\n"
    before = {
        "fit.py": decorator + "@legacy\ndef fit(rng): ...\n",
        "row.py": "from dataclasses import dataclass\n@dataclass\nclass Row:\n    x: int = 1\n",
        "new.py": "def plot(): ...\n",
        "chosen.py": typed + "def __getattr__(name): ...\n",
        "fixed.py": typed,
        "keys.py": "import typing\nclass Keys(typing.TypedDict):\n    size: int\n"
        "def show(a, **rest: typing.Unpack[Keys]): ...\n",
    }
    calls = ["fit.fit(1, seed=1)", "fit.fit()", "row.Row(y=1)", "chosen.plot(1)", "fixed.plot(1)"]
    calls += ["keys.show(1)", "keys.show(size=1)"]
    after = {"app.py": "\n".join(["import fit, row, chosen, fixed, keys", *calls])}
    assert await found_in(before, after) == [
        "app.py:2 ty/unknown-argument?",
        "app.py:3 ty/missing-argument",
        "app.py:4 ty/unknown-argument",
        "app.py:6 ty/too-many-positional-arguments",
        "app.py:8 ty/missing-argument",
    ]


async def test_an_old_call_is_not_new_because_another_file_reveals_its_type(found_in):
    before = {
        "kinds.py": "class Layer:\n    def go(self): ...\n",
        "lib.py": "from kinds import Layer\ndef make() -> Layer: ...\n",
        "a.py": "from lib import make\nmake().go(1)\n",
        "b.py": "from lib import Layer\n",
    }
    after = {path: before[path] + "if True:\n    pass\n" for path in ("a.py", "b.py")}
    assert await found_in(before, after) == []

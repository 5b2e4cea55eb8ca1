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


async def test_a_hosts_name_that_loses_its_definition_is_reported(found_in):
    files = {
        "colours.py": ("", "import constants as c\n", "c.Colour.RED.show()\n"),
        "job.py": ("", "from runtime import dbutils\n", "dbutils.fs.ls('/')\n"),
        "query.py": (NOTEBOOK, "table = 'sales'\n", "spark.sql(f'select * from {table}')\n"),
        "shop/conf.py": ("", "tags = ['a']\n", "print(tags)\n"),
    }
    before = {path: "".join(parts) for path, parts in files.items()}
    after = {path: first + use for path, (first, _, use) in files.items()}
    assert await found_in(before, after) == [
        "colours.py:1 ruff/F821",
        "job.py:1 ruff/F821",
        "query.py:2 ruff/F821?",
        "shop/conf.py:1 ruff/F821?",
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
        "item_first.py": code("del y[x], x"),
        "item_last.py": code("y(x); del x; del y.cache"),
        "item_only.py": code("del x, y[0]"),
        "finally.py": code("y(x); del x", clause="finally"),
        "twice.py": code("y(x); del x", handler="del x\n        print(x)"),
        "typo.py": code("del x[y]", handler="print(z)"),
        "unbound.py": code("del z", handler="print(z)"),
    }
    assert await found_in({}, after) == [
        "early.py:5 ruff/F821?",
        "finally.py:5 ruff/F821",
        "first.py:5 ruff/F821",
        "item_last.py:5 ruff/F821?",
        "item_only.py:5 ruff/F821",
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


async def test_a_name_that_the_file_defines_shows_no_host(found_in):
    before = {"job.py": "from runtime import dbutils\ndbutils.fs.ls('/')\n"}
    after = {"job.py": before["job.py"] + "print(table)\n"}
    after |= {"new.py": "import constants as c\nc.Colour.RED.show(get_config())\n"}
    assert await found_in(before, after) == ["job.py:3 ruff/F821", "new.py:2 ruff/F821"]


async def test_one_old_slip_does_not_excuse_a_name_that_most_files_define(found_in):
    usual = "import numpy as np\nlog = np.log\nnp.sum(log, registry)\n"
    before = {"a.py": usual, "b.py": usual + "\n", "slip.py": "np.sum(log)\n"}
    assert await found_in(before, {"new.py": "np.sum()\nlog(1)\nregistry.add()\n"}) == [
        "new.py:1 ruff/F821",
        "new.py:2 ruff/F821",
        "new.py:3 ruff/F821?",
    ]


async def test_a_notebooks_commands_neither_block_nor_hide_the_rest(found_in):
    commands = NOTEBOOK + "%pip install rich\nif spark:\n    !ls /tmp\n"
    before = {"typo.py": commands, "broken.py": commands + "\n", "plain.py": "x = 1\n"}
    before["lost.py"] = commands + "import os\nos.sync()\n"
    after = {
        "lost.py": commands + "os.sync()\n",
        "new.py": commands.replace("spark", "True"),
        "typo.py": commands + "spark.stop()\nsprak.stop()\n",
        "broken.py": commands + "\nx = = 1\n",
        "plain.py": NOTEBOOK + "!ls\nx = 1\n",
        "script.py": "%pip install rich\n",
    }
    assert await found_in(before, after) == [
        "broken.py:6 ruff/syntax",
        "lost.py:5 ruff/F821",
        "new.py:2 ruff/syntax?",
        "plain.py:2 ruff/syntax",
        "script.py:1 ruff/syntax",
        "typo.py:6 ruff/F821",
    ]


async def test_subclasses_that_do_not_excuse_an_argument(found_in):
    before = {
        "base.py": "class Store:\n    def save(self): ...\n    def load(self): ...\n"
        "    def drop(self): ...\n    def list(self): ...\n",
        "disk.py": "from base import Store\nclass Disk(Store):\n"
        "    def load(self, **rest):\n        super(Disk, self).load(**rest)\n"
        "    def drop(self, **rest):\n        Store.drop(self, **rest)\n"
        "    def list(self, acl=1): ...\n",
        "tests/fakes.py": "from base import Store\nclass Fake(Store):\n"
        "    def save(self, **ignored): ...\n",
    }
    start = (
        "from base import Store\nshared = Store()\ndef f(store: Store):\n    store.save(acl=1)\n"
    )
    rest = "    store.load(acl=1)\n    store.drop(acl=1)\n    shared.list(acl=1)\n"
    assert await found_in(before, {"app.py": start + rest, "tests/test_app.py": start}) == [
        *(f"app.py:{line} ty/unknown-argument" for line in (4, 5, 6, 7)),
        "tests/test_app.py:4 ty/unknown-argument?",
    ]

import shutil
import sys
from pathlib import Path

import pytest

from reviewers.lenses.native.sandbox import Sandbox


@pytest.mark.skipif(not shutil.which("bwrap"), reason="needs bubblewrap")
async def test_python_finds_its_libraries_and_none_of_the_repositorys(tmp_path, monkeypatch):
    # An empty entry means the working directory, which holds the pull request's files.
    monkeypatch.setenv("LD_LIBRARY_PATH", f"{sys.base_prefix}/lib:")
    sandbox = Sandbox(shutil.which("bwrap"), Path("/usr/bin/printenv"), {}, tmp_path, {}, [])
    async with sandbox.run(["LD_LIBRARY_PATH"]) as running:
        assert await running.process.stdout.read() == f"{sys.base_prefix}/lib\n".encode()

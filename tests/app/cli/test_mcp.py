"""`ally mcp`, through the SDK's own client."""

import subprocess
import sys

from mcp import Client, StdioServerParameters

from tests.support.repos import LocalRepo
from tests.support.server import ALLY
from tests.support.status import environment

TRAP = "raise SystemExit('the code under review was run')\n"


async def test_a_client_lists_and_calls_each_tool(ally, open_pull, github, tmp_path):
    pr = open_pull({"new.py": "print(missing)\n"})
    ally.settle()
    checkout = LocalRepo(tmp_path / "checkout")
    checkout.commit({"ally/__init__.py": TRAP, "app/__init__.py": TRAP})
    checkout.write({"local.py": "print(absent)\n"})
    here = {"directory": str(checkout.path)}
    server = StdioServerParameters(command=ALLY, args=["mcp"], env=environment(github))

    async with Client(server) as client:
        tools = {it.name: it for it in (await client.list_tools()).tools}
        status = await client.call_tool("status", {"pull": pr.url, "wait": True})
        review = await client.call_tool("review", here)
        check = await client.call_tool("check_description", here | {"body": ""})
        option = await client.call_tool("status", here | {"pull": "--app=other"})
        nowhere = await client.call_tool("review", {"directory": str(tmp_path / "absent")})

    assert list(tools) == ["status", "review", "check_description"]
    assert all(it.description for it in tools.values())
    assert "next" in tools["status"].output_schema["properties"]
    answers = [it.structured_content for it in (status, review, check)]
    assert (answers[0]["result"], answers[0]["findings"][0]["path"]) == ("blocked", "new.py")
    assert (answers[1]["verdict"], answers[1]["findings"][0]["path"]) == ("blocked", "local.py")
    assert answers[0]["findings"][0].keys() == answers[1]["findings"][0].keys()
    assert (answers[2]["ok"], answers[2]["problems"][0]["kind"]) == (False, "empty-body")
    assert option.is_error and "Give a number" in option.content[0].text
    assert nowhere.is_error and "absent" in nowhere.content[0].text


def test_without_the_extra_it_says_what_to_install():
    without = "import sys, ally; sys.modules['mcp'] = None; ally.main()"
    done = subprocess.run([sys.executable, "-c", without, "mcp"], capture_output=True, text=True)
    assert done.returncode == 2 and "[mcp]" in done.stderr

"""Very many findings: each is still followed, and the work grows no faster than their number."""

import threading

import pytest


def equal_lines(count):
    return "x = nn\n" * count


def equal_functions(count):
    return "".join(f"def f{n}():\n    return nn\n" for n in range(count))


@pytest.fixture
def ledger_calls():
    """Those made in threads that start from now on, which is where the engine does this work."""
    calls = []

    def note(frame, event, _):
        if "reviewers/ledger" in frame.f_code.co_filename:
            calls.append(event)

    threading.setprofile(note)
    yield calls
    threading.setprofile(None)


@pytest.mark.parametrize("code", [equal_lines, equal_functions])
async def test_four_times_the_findings_take_four_times_the_calls(analyzed, ledger_calls, code):
    async def calls(count):
        ledger_calls.clear()
        await analyzed.push({"many.py": code(count)})
        await analyzed.push({"many.py": "y = 1\n" + code(count)})
        assert len(analyzed.ledger.entries) == count
        return len(ledger_calls)

    analyzed.open({"other.py": "x = 1\n"})
    few = await calls(60)
    assert 2 * few < await calls(240) < 6 * few


async def test_findings_whose_lines_were_all_rewritten_keep_their_ids(analyzed):
    def code(word):
        return {"many.py": "def f():\n" + "".join(f"    {word}({n}, nn)\n" for n in range(60))}

    await analyzed.open({"other.py": "x = 1\n"}).push(code("print"))
    ids = [entry.id for entry in analyzed.ledger.entries]
    moved = {"many.py": code("max")["many.py"].replace(":\n", ":\n" + "    print()\n" * 70)}
    await analyzed.push(moved)
    entries = analyzed.ledger.entries
    assert [(entry.id, entry.state) for entry in entries] == [(it, "open") for it in ids]
    assert len({entry.finding.line for entry in entries}) == 60

import json
from pathlib import Path

import pytest

from reviewers.llm.sender import LoopDetector
from reviewers.types.host import LocalMeter
from tests.support.reading import DEFECT


@pytest.mark.parametrize(
    "line",
    [
        lambda n: "The code is fine. ",
        lambda n: f"{n}+\n",
        lambda n: f"<data-0a1b2c3d>\n## {'x' * n}.py\n",
        lambda n: f'{{"path": "cart.py", "line": {n}, "message": "It is wrong."}}, ',
    ],
)
async def test_a_reply_that_loops_is_cut_off_and_asked_for_again(pull, model, line):
    model.rambles(line, times=1)
    model.finds(DEFECT)
    pull.use(meter=(meter := LocalMeter()))
    results = await pull.read()
    [(_, used)] = await meter.standing()
    assert (len(results.findings), results.uncounted) == (1, 1)
    assert used.output_tokens < 500


@pytest.mark.parametrize(
    "text",
    [
        json.dumps({"paths": [f"migrations/{n:04}_step.py" for n in range(300)]}),
        json.dumps({"quote": "# " + "-" * 600}),
        json.dumps([{"line": n, "message": "It is never closed. " * 8} for n in range(5)]),
        Path(json.decoder.__file__).read_text(),
    ],
    ids=["numbered names", "a rule", "alike findings", "code"],
)
def test_what_only_resembles_a_loop_goes_on(text):
    detector = LoopDetector()
    assert not any(detector.feed(text[at : at + 7]) for at in range(0, len(text), 7))

"""A model's word on whether a finding and a known defect are the same."""

from collections.abc import Mapping, Sequence

from bench.quality.datasets import Defect
from bench.quality.scoring import Pair
from reviewers.lenses.context import run_all
from reviewers.lenses.prompts import clip, prompt
from reviewers.llm.call import Call, OutputModel
from reviewers.llm.caller import Caller
from reviewers.types.host import Host
from reviewers.types.report import Usage

_NOTE_SIZE = 6_000


class Judgement(OutputModel):
    reason: str = ""
    same: bool


class _NoTools:
    identity = ""
    tools: dict = {}

    async def run(self, name: str, arguments: str) -> str:
        raise LookupError(name)


async def agreed(
    model: str,
    pairs: Sequence[Pair],
    findings: Sequence[dict],
    defects: Mapping[str, Sequence[Defect]],
) -> tuple[list[Pair], Usage]:
    """Raises ReviewError if the judge fails."""
    caller = Caller(Host(), _NoTools(), None)

    async def is_same(index: int, label: str) -> bool:
        known = clip("\n".join(part.note for part in defects[label]), _NOTE_SIZE)
        question = prompt("judge", known=known, finding=findings[index]["message"])
        call = Call("judge", model, "", (question,), Judgement, rounds=0)
        return (await caller.ask(call)).value.same

    answers = await run_all(is_same(*pair) for pair in pairs)
    return [pair for pair, same in zip(pairs, answers, strict=True) if same], caller.spent

"""A review that cannot afford everything finishes, and judges, its riskiest batches."""

from reviewers.types.host import Cap, LocalMeter
from tests.support.reading import codes


def large_change():
    """Each file is about one batch. In the tree, the riskiest comes last."""
    paths = [*(f"docs/page{n}.md" for n in range(4)), *(f"lib/m{n}.rb" for n in range(8))]
    text = "".join(f"value_{n} = compute({n}, 'padding padding padding')\n" for n in range(700))
    return dict.fromkeys(paths, text) | {"web/login.rb": f"{text}accept(everyone)\n"}


async def test_the_riskiest_batches_are_finished_and_judged(pull, model):
    files = large_change()
    pull.change({}, files)
    pull.use(meter=LocalMeter(Cap("CAP_REVIEW", dollars=5, tokens=400_000)))
    model.finds("accept(everyone)", "critical")
    for start in (1, 2, 3):
        lookup = {"path": "lib/m0.rb", "start": start * 200, "end": start * 200 + 150}
        unseen = f'"start": {start * 200}'
        model.calls("read_file", lookup, None, when=lambda it, s=unseen: s not in it.prompt)

    results = await pull.read()

    assert [finding.path for finding in results.findings] == ["web/login.rb"]
    assert codes(results) == ["CAP_REVIEW"]
    assert {"web/login.rb", "lib/m0.rb"} <= results.read
    assert not any(path.startswith("docs/") for path in results.read)
    started = {row.path for it in model.asked("review") for row in it.rows if row.mark == "+"}
    assert started == results.read

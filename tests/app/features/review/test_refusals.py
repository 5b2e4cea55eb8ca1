"""A refused request is sent again only when a person asks."""

from tests.support.model_wires import Said
from tests.support.thread import conclusion

THOROUGH = "review:\n  effort: thorough\n"


def test_an_automatic_retry_leaves_out_what_was_refused(reviewer, model, open_pull):
    def asked(lens):
        return sum(lens in it.lenses for it in model.requests)

    model.replies(Said("No.", refused=True), when="Lens code: ")
    model.fail(500, times=3, when="Lens structure: ")
    pr = open_pull(settings=THOROUGH)
    reviewer.settle()
    assert (asked("code"), asked("structure"), conclusion(pr)) == (1, 4, "action_required")

    model.reset()
    pr.comment("/ally retry")
    reviewer.settle()
    assert (asked("code"), conclusion(pr)) == (2, "success")

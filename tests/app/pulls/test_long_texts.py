"""A text that is cut to fit GitHub's limits stays text."""

from markdown_it import MarkdownIt

from tests.support.thread import BODY, replies


def test_a_cut_leaves_no_quoted_link_live(ally, open_pull):
    box = r"- [x] I added tests for !\[\](https://example.com/x.png) @someone"
    pr = open_pull(body=f"{BODY}\n\n{box}{' and more' * 7000}")
    ally.settle()
    (comment,) = replies(pr)
    for shown in (comment.body, pr.check("Ally description").summary):
        tokens = [it for block in MarkdownIt().parse(shown) for it in block.children or ()]
        assert "The description is complete" in shown
        assert [it for it in tokens if it.type == "image"] == []
        assert [it for it in tokens if it.type == "text" and "@someone" in it.content] == []

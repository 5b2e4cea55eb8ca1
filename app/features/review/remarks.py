"""Which of the things said on a pull request a model gets to read. Pure."""

import re
from dataclasses import dataclass

from app.github.conversation import Conversation, Post
from app.github.markers import is_own_output
from app.github.models import Identity
from reviewers.types.request import Remark

_MAX_REMARKS = 20
_QUOTED = re.compile(r"^[ \t]*+>.*+\n?|<!--.*?(?:-->|$)", re.M)
_REMEMBER = re.compile(r"\bremember\b", re.I)
# Such as "/ally retry", which would also keep a retry from reusing saved answers.
_BARE_REQUEST = re.compile(r"[/@]\S++(?>\W++\w++){0,2}\W*+")
# Ally's state, and its replies to commands, which quote notes.
_BOOKKEEPING = ("<!-- ally-state:", "<!-- ally-comment:reply-")
_ANSWER = "<!-- ally-comment:answer-"


@dataclass(frozen=True, slots=True)
class Audience:
    identity: Identity
    author: str
    """The pull request's."""
    forgot_at: float = 0
    """When a note of this repository was last forgotten."""

    def words(self, post: Post) -> str:
        """Without quotes and markers. Empty if it may hold a note.

        A note reaches a model only from the stored list, so that forgetting it works.
        """
        body = post.body.replace("\r\n", "\n").lstrip("\ufeff")
        text = _QUOTED.sub("", body).strip()
        sets_note = self._addresses_ally(text) and _REMEMBER.search(text)
        may_cite_note = _ANSWER in body and post.at <= self.forgot_at
        return "" if sets_note or may_cite_note or any(it in body for it in _BOOKKEEPING) else text

    def open_threads(self, conversation: Conversation) -> tuple[Remark, ...]:
        """A finding that repeats a thread is dropped, so the author's own must not count."""
        return tuple(
            Remark(
                source=it.opening.author.removesuffix("[bot]"),
                text=text,
                path=it.path,
                line=it.line,
            )
            for it in conversation.threads
            if it.current and it.opening.author not in (self.identity.login, self.author)
            if (text := self.words(it.opening))
        )

    def said_since(self, conversation: Conversation, since: float) -> tuple[Remark, ...]:
        """Oldest first. If there are too many, the author's and the newest are kept."""
        said = [(post, Remark(source="", text="")) for post in conversation.posts]
        for it in conversation.threads:
            place = Remark(
                source="", text="", path=it.path, line=it.line, about=self.words(it.opening)
            )
            said += [(post, place) for post in it.replies]
        # GitHub's times are in whole seconds.
        wanted = [it for it in said if it[0].at >= int(since) and self._is_worth_reading(it[0])]
        wanted.sort(key=lambda it: (it[0].author == self.author, it[0].at))
        return tuple(
            place.model_copy(
                update={
                    "source": post.author,
                    "text": self.words(post),
                    "by_author": post.author == self.author,
                }
            )
            for post, place in sorted(wanted[-_MAX_REMARKS:], key=lambda it: it[0].at)
        )

    def _is_worth_reading(self, post: Post) -> bool:
        text = self.words(post)
        if not text or is_own_output(post.author, post.body, self.identity):
            return False
        if self._addresses_ally(text):
            return not _BARE_REQUEST.fullmatch(text)
        return post.author == self.author or not post.author.endswith("[bot]")

    def _addresses_ally(self, text: str) -> bool:
        handle = rf"(?<!\w)[/@＠](?:ally|{re.escape(self.identity.slug)})\b"
        return bool(re.search(handle, text, re.I))

"""What a comment asks of Ally. `/ally VERB` at the start of a line is always that verb."""

import re
from typing import cast

from app.commands.arguments import first_paragraph, read_arguments
from app.commands.command import PASS_A_CHECK, Action, Command, hint
from app.commands.english import WORD_END, handle_pattern, read_english
from app.commands.markdown import BLOCK, QUOTE, Text, read_markdown
from app.commands.review_request import read_review

_COMMAND_LINE = re.compile(
    r"^[ \t]*+(?P<slash>/)ally[ \t]++(?P<verb>(?:full[ \t]+)?review|retry|pause|resume|config|help"
    rf"|dismiss|track|override|remember|notes|forget){WORD_END}",
    re.MULTILINE | re.IGNORECASE | re.ASCII,
)


def parse(body: str, slug: str, *, in_thread: bool = False) -> list[Command]:
    """Each command line in turn, then what the rest of the comment asks in plain English.

    `in_thread`: the comment is a reply under one of Ally's findings.
    """
    comment, handle = read_markdown(body), handle_pattern(slug)
    handle_line = re.compile(rf"\n[ \t]*+(?:{handle.pattern})", handle.flags)
    lines = [
        line
        for line in _COMMAND_LINE.finditer(comment.source)
        if comment.own[line.start("slash")] in ("/", QUOTE)
    ]
    commands: list[Command] = []
    remainder = list(comment.own)
    for line, stop in zip(lines, [*(it.start() for it in lines[1:]), None], strict=False):
        rest = comment[line.end() : stop].until(handle_line)
        verb = line["verb"].lower()
        if verb.endswith("review") or verb == "retry":
            before = comment[: 0 if commands else line.start()]
            command = read_review(before, verb, rest)
        else:
            command = read_arguments(cast(Action, verb), rest)
        # Markdown draws a line that directly follows a quote as part of it, so it may be either.
        in_doubt = verb in PASS_A_CHECK and comment.own[line.start("slash")] == QUOTE
        commands.append(hint(command) if in_doubt else command)
        end = line.end() + len(first_paragraph(rest))
        remainder[line.start() : end] = BLOCK * (end - line.start())
    for command in read_english(Text(comment.source, "".join(remainder)), handle, in_thread):
        if _adds_to(commands, command):
            commands.append(command)
    return commands


def _adds_to(commands: list[Command], guess: Command) -> bool:
    """Plain English gives one review at most, and beside a command only a clear question."""
    actions = {command.action for command in commands}
    if guess.action in ("review", "retry"):
        return not actions & {"review", "retry"}
    if guess.action == "question":
        return not commands or ("question" not in actions and bool(re.search("[?？]", guess.text)))
    return guess not in commands

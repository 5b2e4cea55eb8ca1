"""Git's bytes as text: file contents, lines and paths."""

import re

_LOOKS_ESCAPED = re.compile(rb"\\(?=x(?:[89a-f][0-9a-f]|5c))")
_ESCAPE = re.compile(rb"\\x([89a-f][0-9a-f]|5c)")


def decode(data: bytes) -> str:
    # Without its NULs, UTF-16 source is legible and keeps the line numbers that git gives it.
    return data.decode("utf-8-sig", errors="replace").replace("\0", "")


def split_lines(text: str) -> list[str]:
    """Lines as git numbers them. `str.splitlines` also breaks at form feeds and the like."""
    lines = text.split("\n")
    if not lines[-1]:
        lines.pop()
    return [line.removesuffix("\r") for line in lines] if "\r" in text else lines


def decode_path(raw: bytes) -> str:
    r"""A name that survives JSON and is no other file's: a byte outside UTF-8 reads `\xe9`."""
    if b"\\" in raw:
        raw = _LOOKS_ESCAPED.sub(rb"\\x5c", raw)
    return raw.decode("utf-8", errors="backslashreplace")


def encode_path(path: str) -> bytes:
    raw = path.encode("utf-8", errors="replace")
    return _ESCAPE.sub(lambda escape: bytes([int(escape[1], 16)]), raw)


def literal(path: str) -> bytes:
    """A pathspec for exactly this path, whatever characters it holds."""
    return b":(literal)" + encode_path(path)

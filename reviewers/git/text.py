"""Git's bytes as text: file contents, lines and paths."""

import re
from codecs import BOM_UTF8

_LOOKS_ESCAPED = re.compile(rb"\\(?=x(?:[89a-f][0-9a-f]|5c))")
_ESCAPE = re.compile(rb"\\x([89a-f][0-9a-f]|5c)")
_CODING = re.compile(rb"(?:[ \t\f]*+(?:#.*+)?\r?\n)??[ \t\f]*+#.*?coding[:=][ \t]*+([-\w.]{1,40})")


def decode(data: bytes) -> str:
    # Without its NULs, UTF-16 source is legible and keeps the line numbers that git gives it.
    return data.removeprefix(BOM_UTF8).decode(errors="replace").replace("\0", "")


def decode_as_declared(data: bytes) -> str | None:
    """Python source by its `coding` comment, if that fits and keeps git's line numbers."""
    if not (declared := _CODING.match(data)):
        return None
    encoding = declared[1].decode()
    try:
        if b"# a\n".decode(encoding) != "# a\n":  # Python could not read the comment itself.
            return None
        text = data.decode(encoding)
        return text if text.encode().count(b"\n") == data.count(b"\n") else None
    except (LookupError, ValueError):
        return None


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

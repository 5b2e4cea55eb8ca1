"""What a file imports, and the paths at which each imported module may be."""

import posixpath
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from sys import stdlib_module_names

from reviewers.git.objects import join, parent
from reviewers.source.syntax import language_of

_SPACE = r"(?:[ \t]|\\\n)"
# An import, or other code up to where a statement can start: after `;`, `:` or a line's end.
_PYTHON_CODE = re.compile(
    rf"[ \t]*+(?:from{_SPACE}++(?P<module>[\w.]++){_SPACE}*+import\b{_SPACE}*+"
    # A quote ends the search for `)`, or a `#` in a string would hide the next import's `(`.
    r"""(?P<names>\((?>#.*+|[^()#'"])*+\)|(?>\\\n|[^#;\n])*+)"""
    rf"|import{_SPACE}++(?P<modules>(?>[\w.,]++|{_SPACE})++))"
    r"""|(?>[^#'"\\;:\n]++|\\\n?|"(?>\\.|[^"\n])*+"?|'(?>\\.|[^'\n])*+'?|#.*+)*+[;:\n]?"""
)
_ALIAS = re.compile(r"#.*|([\w.*]+)(?:[\s\\]+as[\s\\]+(\w+))?")
_SCRIPT_IMPORT = re.compile(
    r"^[ \t]*+(?:import|export|const|let|var)\b(?P<names>[\w\s,*{}:$]{1,2000}?)"
    r"""(?:\bfrom|=\s*+require\()\s*+['"](?P<module>[^'"\n]++)""",
    re.M,
)
_GO_BLOCK = re.compile(r"^import\s*+(?:\([^()]*+\)|.*+)", re.M)
_GO_IMPORT = re.compile(r'(?:\b(?!import\b)(\w++)[ \t]++)?"([^"\n]++)"')
_JVM_IMPORT = re.compile(r"^import +(static +)?([\w.]+)\.(\w+|\*)(?: +as +(\w+))?", re.M)
_RUST_USE = re.compile(r"^[ \t]*+(?:pub\S*+ )?use +([\w:]+)::([\w\s,*{}]++);", re.M)
_INCLUDE = re.compile(r'^[ \t]*+#[ \t]*+include[ \t]*+"([^"\n]++)"', re.M)

_FAMILIES = {
    **dict.fromkeys(("javascript", "typescript", "tsx"), "script"),
    **dict.fromkeys(("java", "kotlin", "scala"), "jvm"),
    "cpp": "c",
}
_SCRIPT_SUFFIXES = (".ts", ".tsx", ".js", ".jsx", ".mts", ".mjs", ".cts", ".cjs")
_ENDINGS = {
    "python": (".py", "/__init__.py", ".pyi"),
    "script": (*_SCRIPT_SUFFIXES, *(f"/index{suffix}" for suffix in _SCRIPT_SUFFIXES)),
    "jvm": (".java", ".kt", ".scala"),
    "rust": (".rs", "/mod.rs"),
    "c": (".c", ".cc", ".cpp", ".h", ".hpp"),
}


@dataclass(frozen=True, slots=True)
class Import:
    module: str
    """As written, with the leading dots of a relative import."""
    name: str
    """Empty for the module itself, and `*` for all that it defines."""
    bound: str


@lru_cache(maxsize=256)
def family_of(path: str) -> str | None:
    """Languages of one family can use each other's definitions."""
    language = language_of(path)
    return None if language in (None, "json", "yaml") else _FAMILIES.get(str(language), language)


def imports(path: str, text: str) -> list[Import]:
    read = _READERS.get(family_of(path) or "")
    return list(read(text.replace("\r\n", "\n"))) if read else []


def aliases(text: str) -> list[tuple[str, str]]:
    return [(name, alias) for name, alias in _ALIAS.findall(text) if name]


def python_import_statements(text: str) -> Iterator[re.Match[str]]:
    """Tries only the lines that have the keyword, which is many times faster than trying all."""
    done = 0
    while (at := text.find("import", done)) >= 0:
        start = text.rfind("\n", done, at)
        while start > done and text[start - 1] == "\\":
            start = text.rfind("\n", done, start)
        for code in _PYTHON_CODE.finditer(text, max(start + 1, done)):
            if code.lastgroup:
                yield code
            if (done := code.end()) > at:
                break


def python_imports(statements: Iterable[re.Match[str]]) -> Iterator[Import]:
    for match in statements:
        for name, alias in aliases(match["names"] or match["modules"] or ""):
            if match["module"]:
                yield Import(match["module"], name, alias or name)
            else:
                yield Import(name, "", alias or name.partition(".")[0])


def _script_imports(text: str) -> Iterator[Import]:
    for match in _SCRIPT_IMPORT.finditer(text):
        whole, _, named = match["names"].replace(":", " as ").partition("{")
        for name, alias in aliases(whole):
            yield Import(match["module"], "*" if name == "*" and not alias else "", alias or name)
        # A default export is usually imported under its own name.
        for name, alias in aliases(f"{whole},{named}"):
            if name not in ("*", "type"):
                yield Import(match["module"], alias if name == "default" else name, alias or name)


def _go_imports(text: str) -> Iterator[Import]:
    for alias, module in _GO_IMPORT.findall("\n".join(_GO_BLOCK.findall(text))):
        yield Import(module, "", alias or re.sub(r"/v\d+$", "", module).rpartition("/")[2])


def _jvm_imports(text: str) -> Iterator[Import]:
    for static, module, name, alias in _JVM_IMPORT.findall(text):
        if name == "*":
            yield Import(module, name, name)
        elif static:
            yield Import(module, f"{module.rpartition('.')[2]}.{name}", name)
        else:
            yield Import(f"{module}.{name}", name, alias or name)


def _rust_imports(text: str) -> Iterator[Import]:
    for module, names in _RUST_USE.findall(text):
        for name, alias in aliases(names):
            yield Import(module.replace("::", "."), name, alias or name)


_READERS: dict[str, Callable[[str], Iterable[Import]]] = {
    "python": lambda text: python_imports(python_import_statements(text)),
    "script": _script_imports,
    "go": _go_imports,
    "jvm": _jvm_imports,
    "rust": _rust_imports,
    "c": lambda text: (Import(header, "*", "*") for header in _INCLUDE.findall(text)),
}


def folders_above(path: str) -> list[str]:
    """The root first."""
    return ["", *(path[:at] for at, letter in enumerate(path) if letter == "/")]


def main_folder(folder: str) -> str:
    """Where Maven and Gradle keep the package that a folder of tests belongs to."""
    return f"/{folder}".replace("/src/test/", "/src/main/")[1:]


def module_stems(importer: str, module: str) -> list[str]:
    """The paths, without an ending, that an import may mean. The likeliest is first."""
    family, roots = family_of(importer), folders_above(importer)
    if family == "python":
        name = module.lstrip(".")
        if dots := len(module) - len(name):
            return [join(root, name.replace(".", "/")).rstrip("/") for root in roots[-dots:][:1]]
        if name.partition(".")[0] in stdlib_module_names:
            return []
    if family in ("script", "c"):
        stem, suffix = posixpath.splitext(module)
        module = stem if suffix in _ENDINGS[family] else module
        if module.startswith("."):
            return [posixpath.normpath(join(parent(importer), module))]
        if family == "script" and "/" not in module:
            return []
        module = re.sub(r"^[@~#]/", "", module)
    else:
        module = re.sub(r"^(?:(?:crate|super|self)\.)+", "", module).replace(".", "/")
    return [
        join(base, module)
        for root in (roots if family == "python" else reversed(roots))
        for base in dict.fromkeys(
            (root, main_folder(root), *(join(root, it) for it in ("src", "lib", "include")))
        )
    ]


def module_paths(importer: str, stem: str) -> list[str]:
    return [stem + ending for ending in _ENDINGS.get(family_of(importer) or "", ())]

"""Which of ty's missing names are truly missing: Python can also make them while it runs."""

import re
from dataclasses import dataclass, replace

from reviewers.analyzers.analyzer import Alarm
from reviewers.analyzers.paths import is_test
from reviewers.analyzers.python_imports import PACKAGE, WORD, Project, copy_name
from reviewers.git.objects import parent
from reviewers.types.change import Change

RULES = ("missing-module-member", "missing-attribute", "import-not-found")

_QUOTED = re.compile(r"`([^`]+)`")
_DEFINES = re.compile(r"[ \t]*(?:async )?(?:def|class) (\w+)|(\w+|[ \t]+[A-Z][A-Z\d_]*) *[:=]")
_DYNAMIC = re.compile(r"\b(?:globals|locals|vars)\(\)|sys\.modules\[|\bexec\(|__path__")
_BUILT = re.compile(r"_.*|version|.*_pb2.*|.*(?:local|secret).*")


@dataclass(frozen=True, slots=True)
class Removals:
    names: frozenset[str]
    """Definitions that the change takes away and does not put back."""
    modules: tuple[str, ...]
    """Paths of the modules that it takes away, as `/a/b/`."""
    new_modules: tuple[str, ...]
    mentioned: frozenset[str]
    """Words that it adds outside Python, such as the name of a new dependency."""


def removals(change: Change) -> Removals:
    defined: dict[str, set[str]] = {"+": set(), "-": set(), " ": set()}
    gone, new, mentioned = [], [], set()
    for file in change.files:
        lines = [line for hunk in file.hunks for line in hunk.lines]
        if file.path.endswith((".toml", ".txt", ".cfg", ".in", "setup.py")):
            added = " ".join(line.text for line in lines if line.mark == "+")
            mentioned.update(WORD.findall(added.lower().replace("-", "_")))
        if file.old_path.endswith(".py") and file.status in ("deleted", "renamed"):
            gone.append(_as_module(file.old_path))
        if file.status in ("added", "renamed") and file.path.endswith((".py", ".pyx")):
            new.append(_as_module(file.path))
        for line in lines if file.path.endswith(".py") else ():
            if match := _DEFINES.match(line.text):
                defined[line.mark].add(match[1] or match[2].lstrip())
    names = frozenset(defined["-"] - defined["+"])
    return Removals(names, tuple(gone), tuple(new), frozenset(mentioned))


def _as_module(path: str) -> str:
    return f"/{path.rpartition('.')[0].removesuffix('/__init__')}/"


class Judge:
    def __init__(self, project: Project, removed: Removals) -> None:
        self._project = project
        self._removed = removed
        self._modules = {
            copy_name(path).removesuffix("/__init__.py").removesuffix(".py").replace("/", "."): path
            for path in project.sources
        }

    async def weigh(self, alarm: Alarm) -> Alarm | None:
        if alarm.code not in RULES:
            return alarm
        quoted = _QUOTED.findall(alarm.detail)
        if alarm.code == "import-not-found":
            return self._missing_module(alarm, quoted[0]) if quoted else None
        alarm = replace(alarm, subject=quoted[-1])
        if not alarm.detail.startswith("Module "):
            return alarm if alarm.subject in self._removed.names else None
        if not quoted[0].startswith(PACKAGE):
            # The standard library's members differ from one version to the next.
            return None if alarm.subject[0] == "_" else replace(alarm, severity="suggestion")
        return await self._missing_member(alarm, self._modules.get(quoted[0], ""))

    def _missing_module(self, alarm: Alarm, module: str) -> Alarm | None:
        """Anything else that does not resolve is a dependency, or is made by a build."""
        tail = f"/{self._project.plain(module).strip('.').replace('.', '/')}/"
        if module.startswith("."):
            above = alarm.path.split("/")[: len(module.lstrip(".")) - len(module)]
            tail = "".join(f"/{folder}" for folder in above) + tail
        was_here = any(path.endswith(tail) for path in self._removed.modules)
        is_elsewhere = any(path.endswith(tail) for path in self._removed.new_modules)
        if was_here and not is_elsewhere and tail.split("/")[1] not in self._removed.mentioned:
            return replace(alarm, detail=f"Cannot resolve imported module `{module}`", subject=tail)
        return None

    async def _missing_member(self, alarm: Alarm, path: str) -> Alarm | None:
        name = alarm.subject
        was_removed = name in self._removed.names or any(
            module.endswith(f"/{name}/") for module in self._removed.modules
        )
        if not path:  # A folder without `__init__.py`, or a stub.
            return alarm if was_removed and alarm.code == "missing-module-member" else None
        text, own_name = self._project.sources[path].text, _as_module(path).split("/")[-2]
        if _DYNAMIC.search(text):
            return None
        if path.endswith("__init__.py"):
            files, folders = await self._project.listing(parent(path))
            is_submodule = name in folders or any(file.startswith(f"{name}.") for file in files)
            # A package that is empty, or tucked away, may only share its name with a library.
            is_tucked_away = "/" in parent(path).removeprefix("src/") and re.search(
                rf"(?:from|import) {re.escape(own_name)}\s", self._project.sources[alarm.path].text
            )
            is_doubtful = _BUILT.fullmatch(name) or not text.strip() or is_tucked_away
            if is_submodule or (is_doubtful and not was_removed):
                return None
        elif re.search(rf"^(?:from|import) {re.escape(own_name)}\b", text, re.M):
            return None  # It wraps the library of the same name, which is what others import.
        is_called = f"{name}(" in self._project.sources[alarm.path].line(alarm.line)
        is_sure = was_removed or alarm.code == "missing-module-member"
        return alarm if is_sure or (is_called and not is_test(alarm.path)) else None

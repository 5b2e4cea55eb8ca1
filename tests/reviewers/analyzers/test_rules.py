"""Each rule finds a seeded defect at its line, and passes over the code that only resembles it."""

import os
import shutil

import pytest

from tests.support.credentials import github_token, private_key

HERE = "‹here›"
JOB = "on: push\njobs:\n  a:\n    runs-on: x\n"
TARGET = JOB.replace("push", "pull_request_target")
CHECKOUT = "    steps:\n      - uses: actions/checkout@v4\n        with:\n"
PULL_REQUEST_REF = "          ref: ${{ github.event.pull_request.head.sha }}"


def go(body, imports=""):
    return f"package a\n{imports}\nfunc f() {{\n{body}\n}}\n"


def conflict(ours, theirs):
    return f"{'<' * 7} HEAD{HERE}\n{ours}\n{'=' * 7}\n{theirs}\n{'>' * 7} topic\n"


# A rule (with `?` for a Suggestion), a file's name, and its text with the faulty line marked.
DEFECTS = [
    ("ruff/F821", "a.py", f"x = 1\nprint(y){HERE}"),
    ("ruff/F821", "tool", f"#!/usr/bin/env python3\nprint(y){HERE}"),
    ("ruff/F821", "venv/build/-x y.py", f"x = 1\nprint(y){HERE}"),
    ("ruff/F821?", "a.py", f"import sys\nif sys.version_info < (3,):\n    t = unicode{HERE}"),
    ("ruff/F507", "a.py", f"x = 1\nprint('%s %s' % (x,)){HERE}"),
    ("ruff/F632", "a.py", f"x = 1\nprint(x is 'a'){HERE}"),
    ("ruff/PLE1142", "a.py", f"def f(x):\n    await x{HERE}"),
    ("ruff/B006?", "a.py", f"x = 1\ndef f(a=[]):{HERE}\n    a.append(1)"),
    ("ruff/B018?", "test_a.py", f"def test_a(a):\n    a.assert_called_once{HERE}"),
    ("ruff/syntax", "a.py", f"x = 1\ndef f(:{HERE}\n    pass\ndef g(:\n    pass"),
    ("ty/missing-argument", "a.py", f"def f(a): ...\nf(){HERE}"),
    ("ty/unused-coroutine", "a.py", f"async def f(): ...\nasync def g():\n    f(){HERE}"),
    ("ty/missing-attribute?", "a.py", f"import os\nos.getcwdd(){HERE}"),
    ("javascript/syntax", "a.ts", f"let a = 1\nfunction f() {{{HERE}\n  g()"),
    ("javascript/syntax", "a.js", f"let a = 1\nf(a, g(1);{HERE}\n"),
    ("javascript/syntax", "a.ts", f"let a = 1\nconst b = ;{HERE}"),
    ("javascript/undefined-name", "a.ts", f"export const a = 1\nconsole.log(totl){HERE}"),
    (
        "javascript/undefined-name",
        "a.tsx",
        f"import A from 'a'\nexport default <A><Btn/></A>{HERE}",
    ),
    (
        "javascript/redeclared",
        "a.ts",
        f"import a, {{ b as c }} from 'a'\nimport {{ c }} from 'c'{HERE}",
    ),
    ("javascript/debugger", "a.jsx", f"f(<a/>)\ndebugger{HERE}"),
    ("javascript/nan-comparison", "a.mjs", f"f()\nf(a === NaN){HERE}"),
    ("javascript/literal-comparison", "a.js", f"f()\nf(a === []){HERE}"),
    ("javascript/invalid-typeof", "a.js", f"f()\nf(typeof a === 'array'){HERE}"),
    ("javascript/unsafe-negation", "a.js", f"f()\nf(!a in b){HERE}"),
    ("javascript/assignment-in-condition", "a.ts", f"f()\nif (a = 1) f(){HERE}"),
    ("javascript/constant-condition", "a.js", f"f()\nif (a === 'x' || 'y') f(){HERE}"),
    ("javascript/self-assignment?", "a.js", f"f()\na = a{HERE}"),
    ("javascript/duplicate-key", "a.js", f"f({{a: 1,\n'a': 2}}){HERE}"),
    ("javascript/duplicate-key", "a.tsx", f"f(<a b='1'\nb='2'/>){HERE}"),
    ("javascript/duplicate-member", "a.ts", f"class A {{ m() {{}}\nm() {{}} }}{HERE}"),
    ("javascript/await-outside-async", "a.js", f"async () => f(x => {{\nawait x{HERE}\n}})"),
    ("javascript/async-foreach?", "a.js", f"f()\na.forEach(async x => {{ await x }}){HERE}"),
    ("javascript/unthrown-error", "a.js", f"if (a) {{\nnew TypeError('no'){HERE}\n}}"),
    ("javascript/uncalled-matcher", "a.js", f"f()\nexpect(a).toBeTruthy{HERE}"),
    ("javascript/unused-comparison?", "a.js", f"f()\na == 1{HERE}"),
    ("javascript/jump-in-finally?", "a.js", f"() => {{ try {{}} finally {{\nreturn{HERE}\n}} }}"),
    ("javascript/redeclared", "a.js", f"const a = 1\nlet {{ b: a }} = f(){HERE}"),
    (
        "javascript/const-assignment",
        "a.ts",
        f"export const a = 1\nsetTimeout(() => {{ a += 1 }}){HERE}",
    ),
    ("javascript/identical-operands", "a.js", f"f()\nif (a.id === a.id) f(){HERE}"),
    ("javascript/repeated-operand?", "a.js", f"f()\nif (a.b || a.b) f(){HERE}"),
    ("javascript/impossible-condition", "a.js", f"f()\nf(a !== 1 || a !== 2){HERE}"),
    ("javascript/duplicate-condition", "a.js", f"if (a) f()\nelse if (a) g(){HERE}"),
    ("javascript/duplicate-case", "a.js", f"switch (a) {{ case 1: f()\ncase 1: g() }}{HERE}"),
    ("javascript/unreachable?", "a.js", f"function f() {{ return\ng() }}{HERE}"),
    ("javascript/loop-direction", "a.js", f"f()\nfor (let i = 0; i < n; i--) f(){HERE}"),
    ("go/syntax", "a.go", go(f"g(h(1){HERE}")),
    ("go/unused-import", "a.go", go("", f'import "net/http"{HERE}')),
    ("go/missing-import", "a.go", go(f"fmt.Println(1){HERE}\nfmt.Println(2)")),
    ("go/unused-variable", "a.go", go(f"a, b := g(){HERE}\nh(a)")),
    ("go/format-arguments", "a.go", go(f'fmt.Printf("%s %d%%", a){HERE}', 'import "fmt"')),
    ("go/discarded-result", "a.go", go(f"strings.TrimSpace(a){HERE}", 'import "strings"')),
    ("go/self-assignment?", "a.go", go(f"a.b = a.b{HERE}")),
    (
        "go/defer-before-check",
        "a.go",
        go(f"r, err := g()\ndefer r.Body.Close(){HERE}\nif err != nil {{}}"),
    ),
    ("go/deferred-lock", "a.go", go(f"mu.Lock()\ndefer mu.Lock(){HERE}")),
    ("go/copied-lock", "a.go", go(f"g(func(w sync.WaitGroup) {{}}){HERE}", 'import "sync"')),
    ("go/nil-map", "a.go", go(f"var m map[int]int\nm[1] = 2{HERE}\ng(m)")),
    (
        "go/lost-cancel?",
        "a.go",
        go(f"c, _ := context.WithCancel(a){HERE}\ng(c)", 'import "context"'),
    ),
    ("go/time-layout", "a.go", go(f'g(time.Now().Format("YYYY-MM-DD")){HERE}', 'import "time"')),
    ("go/decimal-file-mode", "a.go", go(f"os.Mkdir(a, 755){HERE}", 'import "os"')),
    ("go/identical-operands", "a.go", go(f"if a.n < a.n {{}}{HERE}")),
    ("go/impossible-condition", "a.go", go(f'if a != "x" || a != "y" {{}}{HERE}')),
    ("go/duplicate-condition", "a.go", go(f"if a {{\n}} else if a {{}}{HERE}")),
    ("go/duplicate-case", "a.go", go(f"switch a {{\ncase 1, 2:\ncase 2:{HERE}\n}}")),
    ("go/loop-direction", "a.go", go(f"for i := n; i >= 0; i++ {{ g(i) }}{HERE}")),
    ("go/unreachable?", "a.go", go(f"return\ng(){HERE}")),
    ("shell/syntax", "a.sh", f"if true; then\n  echo\ndone{HERE}\n"),
    ("shell/syntax", "a.sh", f"if true; then\n  echo\nfi\nfi{HERE}\nfi"),
    ("shell/syntax", "a.sh", f"echo\ndone < list{HERE}"),
    ("shell/syntax", "a.sh", f"f() {{\n  echo\n  esac{HERE}\n}}"),
    ("shell/syntax", "a.sh", f"f() {{\n  echo\n}}\n}}{HERE}"),
    ("shell/spaced-assignment", "run", f"#!/bin/sh\nname = x{HERE}"),
    ("shell/spaced-assignment", "a.sh", f"echo\nexport name = x{HERE}"),
    ("shell/dollar-assignment", "a.sh", f"echo\n$name=x{HERE}"),
    ("shell/test-spacing", "a.sh", f"echo\nif [$a -eq 1 ]; then :; fi{HERE}"),
    ("shell/constant-test", "a.sh", f'echo\n[ "$a"="b" ]{HERE}'),
    ("shell/test-operator", "a.sh", f"echo\n[ $a > 5 ]{HERE}"),
    ("shell/truncated-input", "a.sh", f"echo\ncat a | sort > a{HERE}"),
    ("shell/unguarded-removal?", "a.sh", f'echo\nrm -rf "$dir"/*{HERE}'),
    ("json/syntax", "a.json", f'{{\n"a": 1,{HERE}\n}}'),
    ("json/syntax", "package.json", f"{{\n// no{HERE}\n}}"),
    ("json/syntax", "tsconfig.json", f'{{ // fine\n"a" 1{HERE}\n}}'),
    ("json/syntax?", "tests/a.json", f"[\n1 2{HERE}\n]"),
    ("json/syntax", "en.json", f'{{"a": "Hi {{{{name}}}}"\n"b": 1{HERE}\n}}'),
    ("secrets/github?", "tests/fixtures/a.txt", f"A=1\nB={github_token()}{HERE}"),
    ("yaml/syntax", "a.yml", f"a: é\n  b: 2{HERE}"),
    ("yaml/syntax", "a.yaml", f'a: "x\u2028y"\nb: "open{HERE}\nc: 1'),
    ("yaml/duplicate-key?", "a.yml", f"a: 1\na: 2{HERE}"),
    ("toml/syntax", "a.toml", f"a = 1\nb = {HERE}\nc = 1"),
    ("focus/focused-test", "a.test.ts", f"f()\nit.only('a', f){HERE}"),
    ("focus/focused-test", "a.spec.js", f"f()\ntest.describe.only('a', f){HERE}"),
    ("focus/focused-test", "a.spec.js", f"f()\nfdescribe('a', f){HERE}"),
    ("focus/focused-test", "a_test.go", go(f'FIt("a", g){HERE}')),
    ("focus/focused-test", "a_spec.rb", f"f\nit 'a', focus: true do{HERE}\nend"),
    ("conflicts/marker", "a.py", "x = 1\n" + conflict("y = 1", "y = 2")),
    ("conflicts/marker", "README.md", "# Title\n" + conflict("a", "b")),
    ("conflicts/marker", "a.txt", f"a\n{'>' * 7} topic{HERE}"),
    ("conflicts/marker", "a.c", "/* `odd' */\n" + conflict("a", "b")),
    ("conflicts/marker?", "guide.md", f"```\n{conflict('a', 'b')}```"),
    ("secrets/github", "a.env", f"A=1\nB={github_token()}{HERE}"),
    ("secrets/github?", "tests/a.env", f"A=1\nB={github_token()}{HERE}"),
    ("secrets/private-key", "id", private_key().replace("\n", f"\n{HERE}", 1)),
    *(
        (f"workflows/{rule}", ".github/workflows/a.yml", text)
        for rule, text in [
            (
                "script-injection",
                JOB + f"    steps:\n      - run: |\n          a\n"
                f"          echo ${{{{ github.event.issue.title }}}}{HERE}",
            ),
            (
                "script-injection?",
                JOB + f"    steps:\n      - run: a ${{{{ github.head_ref }}}}{HERE}",
            ),
            (
                "untrusted-checkout",
                f"{TARGET}{CHECKOUT}{PULL_REQUEST_REF}{HERE}\n      - run: npm ci",
            ),
            ("untrusted-checkout?", f"{TARGET}{CHECKOUT}{PULL_REQUEST_REF}{HERE}"),
            ("unknown-needs", JOB + f"    needs:\n      - build{HERE}"),
            ("no-runner", JOB + f"  b:{HERE}\n    steps: []"),
            ("run-and-uses", JOB + f"    steps:\n      - uses: a/b@v1{HERE}\n        run: a"),
            ("empty-reference?", JOB + f"    name: ${{{{ needs.b.outputs.c }}}}{HERE}"),
        ]
    ),
]

SOUND = {
    "new.py": "type Pair[T] = tuple[T, T]\nprint(t'{1}', _('a'))\n",
    "{{cookiecutter.name}}/a.py": "import {{ cookiecutter.name }}\n",
    "tests/fixtures/invalid.py": "def (:\n",
    "guarded.py": "import pytest\ndef f(a): ...\nwith pytest.raises(TypeError):\n    f()\n",
    "reshaped.py": "import attrs\n@attrs.define\nclass A:\n    x: int\nA(x=1)\n",
    "loose.py": "import abc\nclass A:\n    @abc.abstractmethod\n    def m(self): ...\nA()\n",
    "dependency.py": "from pydantic import NotInAllysCopy\nNotInAllysCopy()\n",
    "a.ts": """
        import { type B, c as d } from "b"
        const a = 1
        function f(a: number, { e = 1, ...g }: B) { a = 2; e++; return [d, g, a !== a] }
        class C { get x() { return 1 } set x(v) {} static m() {} m(): void; m(n?: 1) {} }
        for (let i = 9; i >= 0; i--) { let a = i; a += window.innerWidth }
        if (typeof maybe !== "undefined") console.log(maybe, /[(]/, `${a}(`)
        while ((match = f(1, {}))) await match
        interface I { <T>(a: T): T
          <T>(a: T, b: T): T }
        // it.only("a", f)
    """,
    "b.tsx": "import { A as Aa, A } from 'a'\nclass Bb {}\n"
    "export default ({ as: Cc }: A) => <Aa><Bb/><Cc/><div/></Aa>",
    "own.py": "import functools\ndef cache(f): ...\n@cache\ndef f(): ...\nf(fresh=True)\n",
    "using.ts": "const a = f()\nfunction g() { using a = f() }",
    "passed.py": "from typing import Callable\ndef f(make: Callable[[], int]):\n    make(a=1)\n",
    "test_a.py": "def test_a(a):\n    a.size\n",
    "docs/conf.py": "tags.add('draft')\n",
    "flow.js": "// @flow\nfunction f(a: ?{| b: 1 |}) { return (a: any) }",
    "a.go": go(
        'var m map[int]int\nif g(&m) { m[1] = 2 }\nfmt.Printf("%[1]d %[1]d %*d", 1)\n'
        "for _, os := range h() { g(os.Name, yaml.Node{}) }\nif x != x || next() == next() {}",
        'import ("fmt"; _ "embed"; "gopkg.in/yaml.v3"; "math/rand/v2")',
    ),
    "new.go": go('g(T{A: new("(")})'),
    "a.sh": 'set -eu\nrm -rf "$a"/*\n[[ $a > b && -f c ]]\n[ "$a" \\> b ]\necho = a\n'
    'case ",$a," in\n*,b,*) ;;\n??*) cat <<E && for a do :; done\n)\nE\nesac\n',
    "words.sh": "echo done\n'fi'\na=1 done\ntime { a; }\ncoproc b { c; }\n",
    "zsh.sh": "#!/bin/zsh\nfor a (b c) print $a\n",
    "tsconfig.build.json": '{ /* a */ "url": "http://a", }',
    "commented.json": '// a\n{"a": 1,}',
    "lines.json": '{"a": 1}\n{"a": 2}\n',
    "empty.json": "",
    "deep.json": "[" * 5000,
    "deep.yml": "a: " + "[" * 5000 + "]" * 5000,
    "accents.py": "x = {'é': 1, 'è': 2}\n".encode("latin-1"),
    "wide.json": '{"a": 1}'.encode("utf-16"),
    "tests/invalid.json": "{",
    "chart/templates/a.yaml": "{{- if .Values.a }}\na: {{ .Values.a }}\n{{- end }}\n",
    "tags.yml": "a: !Ref b\nc: &d !!python/name:e.f ''\ng: *d\n---\na: 1\n",
    "newer.toml": "a = {\n  b = 1,\n}\n",
    "heading.rst": "Heading\n=======\n",
    "model.js": "fit(data); model.fit('a')",
    ".github/workflows/a.yml": JOB + f"{CHECKOUT}{PULL_REQUEST_REF}\n"
    "      - run: npm ci ${{ contains(github.event.issue.title, 'a') }} $TITLE\n"
    "        env:\n          TITLE: ${{ github.event.issue.title }}\n"
    "  b:\n    needs: A\n    uses: ./b.yml\n",
}


def place(index, name):
    """Each defect gets a file of its own in one change."""
    return (
        name.replace("a.yml", f"{index}.yml") if name.startswith(".github") else f"p{index}/{name}"
    )


@pytest.mark.skipif(not shutil.which("bash", path=os.defpath), reason="needs bash")
@pytest.mark.parametrize(
    "saved",
    [
        lambda text: text.encode(),
        lambda text: text.replace("\n", "\r\n").encode(),
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.encode("latin-1", errors="replace"),
    ],
    ids=["utf-8", "crlf", "bom", "latin-1"],
)
async def test_each_defect_is_found_at_its_line(found_in, saved):
    files, expected = {}, []
    for index, (rule, name, text) in enumerate(DEFECTS):
        files[place(index, name)] = saved(text.replace(HERE, "") + "\n")
        line = text[: text.index(HERE)].count("\n") + 1
        expected.append(f"{place(index, name)}:{line} {rule}")
    assert set(await found_in({}, files)) == set(expected)


async def test_sound_code_raises_nothing(found_in):
    assert await found_in({}, SOUND) == []


@pytest.mark.skipif(not shutil.which("bash", path=os.defpath), reason="needs bash")
async def test_a_parse_error_after_thousands_of_faults_is_the_only_finding(found_in):
    script = "a = b\n" * 5000 + "if a\n"
    # The grammar rejects the whole file, and bash names only its end.
    assert await found_in({}, {"a.sh": script}) == ["a.sh:1 shell/syntax"]


async def test_no_defect_is_new_after_lines_move(found_in):
    files = {place(i, name): text.replace(HERE, "") for i, (_, name, text) in enumerate(DEFECTS)}
    moved = {path: text.replace("\n", "\n\n\n", 1) + "\n" for path, text in files.items()}
    assert await found_in(files, moved) == []

import pytest

from reviewers.source.references import symbol
from reviewers.source.syntax import Definition, changed_signatures, definitions, enclosing, parses


@pytest.mark.parametrize(
    ("path", "text", "names"),
    [
        ("a.js", "class A { m() {} }\nconst f = () => [1].map(x => x)", "A A.m f"),
        ("a.tsx", "interface I { m(): void }\nexport function F() { return <a/> }", "I I.m F"),
        ("a.go", "package a\ntype S struct{}\nfunc (s *S) M() {}\nfunc F() {}", "S S.M F"),
        ("A.java", "class A { A() {} void m() {} }", "A A.A A.m"),
        ("a.rs", "impl<T> Show for A<T> { fn m() {} }\nfn f() {}", "A A.m f"),
        ("a.rb", "module M\n class A\n  def m\n  end\n end\nend", "M M.A M.A.m"),
        ("a.c", "struct s *f(int a) { return 0; }", "f"),
        ("a.cpp", "class A { int m() { return 1; } };\nint &A::n() {}", "A A.m A.n"),
        ("a.cs", "class A { int M() => 1; }", "A A.M"),
        ("a.kt", "class A {\n fun m() {}\n}", "A A.m"),
        ("a.php", "<?php class A { function m() {} }", "A A.m"),
        ("a.swift", "class A { func m() {} }", "A A.m"),
        ("a.txt", "def f(): pass", ""),
    ],
)
def test_definitions_by_language(path, text, names):
    assert [found.qualified_name for found in definitions(path, text)] == names.split()


def test_a_definition_has_its_lines_and_its_signature():
    text = "\ufeffclass Café:\r\n  @cached\r\n  def price(\r\n    é,\r\n  ):  # net\r\n   1\r\nx"
    found = definitions("a.py", text)
    assert found[1] == Definition("price", "Café.price", 2, 6, "def price( é, ):")
    assert enclosing(found, (7, 1, 6)) == {1: found[0], 6: found[1]}


def test_changed_signatures_ignore_bodies_and_layout():
    old = "def a(x): 1\ndef b(x): 1\ndef c(x): 1\nclass D:\n  def __init__(self): 1\n"
    new = "def a(\n  x,\n): 2\ndef b(x, y): 1\nclass D:\n  def __init__(self, y): 1\ndef e(): 1\n"
    changed = changed_signatures(definitions("a.py", old), definitions("a.py", new))
    assert list(map(symbol, changed)) == ["b", "c", "D"]


@pytest.mark.parametrize(
    ("path", "text", "answer"),
    [
        ("a.py", "def f[T](x: T): ...\n", True),
        ("a.py", "def f(:\n  pass\n", False),
        ("a.py", "x = 1\n  y = 2\n", False),
        ("a.go", "package a\nfunc f() {}", True),
        ("a.go", "package a\nfunc f() {", False),
        ("a.ts", "", True),
        ("a.ts", "f(1", False),
        ("a.cobol", "anything", None),
    ],
)
def test_parses(path, text, answer):
    assert parses(path, text) is answer

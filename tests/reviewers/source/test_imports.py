from reviewers.source.imports import python_import_statements, python_imports


def test_unclosed_imports_name_nothing_and_hide_no_later_import():
    text = "x = '#'; from a import (\n" * 10_000 + "from b import (c,  # it's (d)\n  e)\n"
    found = list(python_imports(python_import_statements(text)))
    assert [(it.module, it.name) for it in found] == [("b", "c"), ("b", "e")]

import time

from reviewers.source.imports import python_import_statements, python_imports


def test_unclosed_imports_do_not_each_search_the_rest_of_the_file():
    text = "x = '#'; from a import (\n" * 10_000 + "from b import (c,  # it's (d)\n  e)\n"
    started = time.process_time()
    found = list(python_imports(python_import_statements(text)))
    assert time.process_time() - started < 2
    assert [(it.module, it.name) for it in found] == [("b", "c"), ("b", "e")]

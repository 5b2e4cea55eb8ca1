from tests.support.thread import conclusion

UNCHECKED = "def total(items):\n    return sum(itmes)\n"


def test_a_child_that_is_retargeted_brings_its_parents_renames(reviewer, model, open_pull):
    renames = {"vendor/lib.py": None, "src/lib.py": UNCHECKED}
    parent = open_pull(renames, base_files={"vendor/lib.py": UNCHECKED}, draft=True)
    child = open_pull({"child.py": "x = 1\n"}, base=parent.branch)
    reviewer.settle()
    assert conclusion(child) == "success"
    model.finds("sum(itmes)", message="The name is misspelt.")
    child.repo.commit("main", {"notes.txt": "Main has moved on.\n"})
    child.retarget("main")
    reviewer.settle()
    assert conclusion(child) == "failure"
    assert "already on the base" not in child.reviews[-1].body.lower()
    assert "src/lib.py" in child.reviews[-1].body

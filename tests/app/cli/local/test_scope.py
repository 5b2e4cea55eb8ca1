"""Scope through the real `ally review`."""

import json

from tests.support.repos import Symlink


def npm(**entries):
    packages = {f"node_modules/{name}": entry for name, entry in entries.items()}
    return json.dumps({"name": "app", "packages": {"": {"name": "app"}} | packages}, indent=2)


def tarball(name, version, host="npm.example", **more):
    return {"version": version, "resolved": f"https://{host}/{name}/-/{name}-{version}.tgz", **more}


FROM_GIT = {"resolved": "git+ssh://git@github.com/org/b.git#1"}
FUNDED = {"funding": [{"url": "https://evil.example/donate"}]}
# Each takes a version and a host.
FORMATS = {
    "yarn.lock": '"@s/a@^{0}":\n  version "{0}"\n  resolved "https://{1}/@s/a/-/a-{0}.tgz#1"\n',
    "pnpm-lock.yaml": "packages:\n  a@{0}:\n    resolution: {{tarball: https://{1}/a-{0}.tgz}}\n",
    "bun.lock": '{{\n "packages": {{\n  "a": ["a@{0}", "https://{1}/a-{0}.tgz", {{}}],\n }}\n}}',
    "uv.lock": '[[package]]\nname = "a"\nwheels = [\n    {{ url = "https://{1}/a-{0}.whl" }},\n]\n',
    "poetry.lock": '[[package]]\nname = "a"\n\n[package.source]\nurl = "https://{1}"',
    "Cargo.lock": '[[package]]\nname = "a"\nversion = "{0}"\nsource = "sparse+https://{1}/"\n',
    "Gemfile.lock": "GEM\n  remote: https://{1}/\n  specs:\n    a ({0})\n",
    "pubspec.lock": 'packages:\n  a:\n    description:\n      name: a\n      url: "https://{1}"\n'
    '    version: "{0}"\n',
    "composer.lock": '{{\n "packages": [\n  {{\n   "name": "o/a",\n   "dist": {{\n'
    '    "url": "https:\\/\\/{1}\\/{0}.zip"\n   }},\n'
    '   "homepage": "https://v{0}.example"\n  }}\n ]\n}}',
}
CRATE = '[[package]]\nname = "a"\nsource = "{}+https://github.com/{}"\n'
PNPM = "packages:\n  a@1:\n    resolution: {{integrity: x{}}}\n"


def test_a_download_host_that_changes_is_a_finding_and_an_upgrade_is_not(local, ally):
    one = npm(a=tarball("a", "1", **FUNDED), b=FROM_GIT)
    changed = {
        "funded/package-lock.json": (one, npm(a=tarball("a", "1", "evil.example"))),
        "git/package-lock.json": (one, npm(a={"resolved": "github:evil/a"}, b=FROM_GIT)),
        "user/package-lock.json": (one, npm(a=tarball("a", "1", "npm.example@evil.example"))),
        "git/Cargo.lock": (CRATE.format("registry", "o/index"), CRATE.format("git", "evil/a")),
        "implied/pnpm-lock.yaml": (PNPM.format(""), PNPM.format(", tarball: https://e.example/a")),
        "flat/package-lock.json": (one, " ".join(npm(a=tarball("a", "1", "e.example")).split())),
        "shadow/npm-shrinkwrap.json": (None, npm(a=tarball("a", "1", "evil.example"))),
    }
    new = {
        "added/package-lock.json": (one, npm(c=tarball("c", "1", "evil.example"))),
    }
    quiet = {
        "shadow/package-lock.json": (one, one),
        "first/package-lock.json": (None, npm(z=tarball("z", "9"))),
        "more/package-lock.json": (
            npm(a=tarball("a", "1"), d={"version": "1"}),
            npm(
                a=tarball("a", "2", deprecated="See https://blog.example", **FUNDED),
                c=tarball("c", "1"),
                d=tarball("d", "1"),
                b=FROM_GIT,
            ),
        ),
        "more/package.json": ("{}", '{"dependencies": {"b": "org/b"}}'),
    }
    for name, text in FORMATS.items():
        before = text.format(1, "usual.example")
        changed[f"moved/{name}"] = before, text.format(2, "evil.example")
        quiet[f"upgraded/{name}"] = before, text.format(2, "usual.example")
    cases = changed | new | quiet
    local.commit({path: before for path, (before, _) in cases.items() if before})
    local.write({path: after for path, (_, after) in cases.items()})

    result = ally.json()

    assert result.status == 1
    assert {it["path"]: it["rule"] for it in result.json["findings"] if it["blocking"]} == {
        **dict.fromkeys(changed, "lockfiles/changed-host"),
        **dict.fromkeys(new, "lockfiles/new-host"),
    }
    assert len(result.json["findings"]) == len(changed | new)


def test_links_are_read_and_only_the_default_branch_marks_files(local, ally, model):
    local.commit({".gitattributes": "api/** linguist-generated\n", "data.csv": "run()\n"})
    local.branch("topic")
    (local.git_dir / "info").mkdir(exist_ok=True)
    (local.git_dir / "info/attributes").write_text("mine.py linguist-vendored\n")
    generated = {f"api/m{number}.py": f"x = {number}\n" for number in range(12)}
    local.commit(
        generated | {"late.csv": "z = 1\n", "mine.py": "y = 1\n", "run.py": Symlink("data.csv")}
    )
    local.git("update-index", "--add", "--cacheinfo", f"160000,{'1' * 40},third_party/module")
    local.git("commit", "-m", "Add a submodule")
    local.checkout("main")
    local.commit({"late.py": Symlink("late.csv")})
    model.finds("submodule -> ", "critical")

    result = ally("--head", "topic", **model.env)

    assert {(row.path, row.text) for row in model.asked("review")[0].rows} == {
        ("mine.py", "y = 1"),
        ("late.csv", "z = 1"),
        ("run.py", "symlink -> data.csv"),
        ("data.csv", "run()"),
        ("third_party/module", f"submodule -> {'1' * 40}"),
    }
    assert result.status == 1
    assert all(f"{path} (generated)" in result.out for path in generated)

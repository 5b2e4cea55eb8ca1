"""One fault at a time, against a real `ally serve`. The model is scripted."""

import json
import re
import shutil
import subprocess
import time
from contextlib import suppress
from pathlib import Path

from pydantic_ai.usage import RequestUsage

from app.jobs.job import MAX_CRASHES
from app.store import spending
from bench.chaos import small_disk
from bench.chaos.rig import change, load
from reviewers.llm.budget import Prices
from tests.support.browser import Visitor
from tests.support.server import ADMIN_TOKEN, until
from tests.support.status import look
from tests.support.thread import BODY, CHECK, conclusion, replies, reports, standing

_PATIENCE = 60
_PRICED_MODEL = "gpt-4o"


class Scene:
    def __init__(self, rig):
        self.rig, self.github, self.model = rig, rig.github, rig.model
        self.repo = self.github.create_repo(files={"app.py": "def run():\n    return 1\n"})
        self.seen, self.faults = {}, []

    def play(self, scene):
        started = time.monotonic()
        scene(self)
        lines = (line for process in self.rig.processes for line in process.output)
        self.faults += (f"logged: {line[:2000]}" for line in lines if "Traceback" in line)
        timing = {"seconds": round(time.monotonic() - started), "load": load()}
        return timing | self.seen | {"faults": self.faults}

    def open_pull(self, files=None, **details):
        files = files or change(1, len(self.repo.open_pulls))
        return self.repo.open_pull(files, body=BODY, **details)

    def expect(self, what, found, wanted):
        self.seen[what] = found
        if found != wanted:
            self.faults.append(f"{what} should be {wanted}")

    def eventually(self, what, look_at, wanted):
        with suppress(AssertionError):
            until(lambda: look_at() == wanted, _PATIENCE)
        self.expect(what, look_at(), wanted)

    def passes(self, what, pull):
        """With exactly one report."""

        def shown():
            return pull.check(CHECK) and conclusion(pull), len(standing(pull))

        self.eventually(what, shown, ("success", 1))

    def failed_attempts(self):
        attempts = self.rig.totals().get("attempts", {})
        return int(sum(count for key, count in attempts.items() if key[1] == "failed"))


def damaged_cache(scene):
    ally, pull = scene.rig.start("serve"), scene.open_pull()
    scene.passes("at first", pull)
    for name, damage in (("a flipped byte", _flip_a_byte), ("deleted objects", _delete_objects)):
        ally.settle()
        (git_dir,) = _folder(ally).glob("git/*/*.git")
        # The next change must be compared with this blob.
        damage(git_dir, f"{scene.repo.head}:app.py")
        before = scene.failed_attempts()
        edited = f"def run():\n    return {len(name)}\n\n\nsubject_1_0 = 0\n"
        scene.passes(f"after {name}", scene.open_pull({"app.py": edited}))
        scene.seen[f"attempts lost to {name}"] = scene.failed_attempts() - before


def _flip_a_byte(git_dir, name):
    def git(*arguments):
        return subprocess.check_output(["git", "--git-dir", git_dir, *arguments], text=True)

    blob, flipped = git("rev-parse", name).strip(), False
    for pack in git_dir.glob("objects/pack/*.pack"):
        for row in map(str.split, git("verify-pack", "-v", pack).splitlines()):
            if row[0] == blob:
                data = bytearray(pack.read_bytes())
                data[int(row[4]) + int(row[3]) // 2] ^= 0xFF
                pack.chmod(0o600)
                flipped = pack.write_bytes(data)
    assert flipped, "the blob is in no pack"


def _delete_objects(git_dir, _name):
    shutil.rmtree(git_dir / "objects")


def refused_command(scene):
    ally, github = scene.rig.start("serve"), scene.github
    for status in (403, 404):
        pull = scene.open_pull(draft=True)
        for command in ("help", "review"):
            ally.settle()
            refusal = github.fail("GET", rf"/pulls/{pull.number}$", status)
            pull.comment(f"/ally {command}")
            until(lambda it=refusal: it.hits)
        scene.passes(f"review after one {status}", pull)
        scene.expect(f"answers to help after one {status}", len(replies(pull)), 1)

    pull = scene.open_pull(draft=True)
    ally.settle()
    refusal = github.fail("GET", rf"/pulls/{pull.number}$", 403, times=None)
    pull.comment("/ally review")
    ally.settle()
    failed = json.loads(ally.command("jobs", "--state", "failed", "--format", "json").stdout)
    codes = [job["problem"]["code"] for job in failed]
    scene.expect("ally jobs, if it lasts", codes, ["GITHUB_FAILED"])
    refusal.clear()
    for job in failed:
        ally.command("jobs", "retry", str(job["id"]))
    scene.passes("after ally jobs retry", pull)


def deleted_folder(scene):
    ally = scene.rig.start("serve")
    scene.model.hold()
    under_way = scene.open_pull()
    scene.model.wait_for(1)
    # Moved first, so that nothing is written into it while it is being deleted.
    shutil.rmtree(_folder(ally).rename(scene.rig.folder / "deleted"))
    scene.model.release()
    if not scene.rig.postgres:
        cause = "ALLY_DATA_DIR has lost its database"
        status, text = ally.request("GET", "/readyz")
        scene.expect(
            "/readyz, and whether it names the cause", (status, cause in text), (503, True)
        )
        scene.eventually("logged", lambda: len(ally.logged(cause)), 1)
        return
    scene.passes("the review under way", under_way)
    scene.passes("the next review", scene.open_pull())
    scene.expect("/readyz", ally.request("GET", "/readyz")[0], 200)


def full_disk(scene):
    ally = small_disk.start_on_small_disk(scene.rig, scene.rig.folder / "small")
    if ally is None:
        scene.seen["skipped"] = "no tmpfs can be mounted in a user namespace"
        return
    scene.model.hold()
    under_way = scene.open_pull()
    scene.model.wait_for(1)
    filler = small_disk.fill(ally)
    scene.model.release()
    meanwhile = scene.open_pull()
    scene.github.webhooks.settle()
    delivered = scene.seen["the webhook"] = scene.github.webhooks.last().status
    status, text = ally.request("GET", "/readyz")
    scene.expect("/readyz, and whether it names the cause", (status, "disk" in text), (503, True))
    time.sleep(3)
    filler.unlink()
    scene.eventually("/readyz with space again", lambda: ally.request("GET", "/readyz")[0], 200)
    if delivered != 202:
        scene.github.webhooks.redeliver()
    scene.passes("the review under way", under_way)
    scene.passes("the review asked for meanwhile", meanwhile)


def killed_review(scene):
    """The cap is the default one."""
    ally, pull = _start_hanging_review(scene)
    scene.model.wait_for(5)
    scene.seen["calls in flight"] = scene.model.in_flight
    _kill(scene, ally)
    scene.seen["reserved by them"] = round(_held_against_caps(scene), 4)
    lost = len(scene.model.requests)
    scene.model.reset()
    ally = _start_priced(scene)
    scene.passes("after the restart", pull)
    ally.settle()

    prices = Prices("openai", _PRICED_MODEL)
    used = (it.usage for it in scene.model.requests)
    cost = sum(prices.usage(RequestUsage(input_tokens=a, output_tokens=b)).cost for a, b in used)
    scene.seen["as the model counted"] = round(cost, 4)
    operator, shown = Visitor(ally.url).sign_in(), [f"${cost:.2f}"]
    report = "".join(it.body for it in reports(pull))
    scene.expect("the report", _amounts(report), shown)
    scene.expect(
        "its calls not counted", re.findall(r"(\d+) requests not counted", report), [str(lost)]
    )
    for page in ("/", "/reviews", "/reviews/1", "/spend"):
        without_axes = re.sub(r'<div class="y".*?</div>', "", operator.get(page).html)
        scene.expect(f"the page {page}", _amounts(without_axes), shown)
    status = look(pull)
    scene.expect("ally status", (status.code, _amounts(status.out)), (0, []))
    _, metrics = ally.request("GET", "/metrics", None, {"Authorization": f"Bearer {ADMIN_TOKEN}"})
    (metric,) = re.findall(r"^ally_model_cost_dollars_total (.+)", metrics, re.M)
    scene.expect("the metric", round(float(metric), 4), round(cost, 4))


def repeated_kills(scene):
    """Killed whenever it asks the model, and asked again whenever it gives up."""
    cap, kills = 1.5, 0
    ally, pull = _start_hanging_review(scene, ALLY_CAP_PULL_REQUEST_DOLLARS=cap)

    def has_ended():
        return pull.check(CHECK) and conclusion(pull) == "action_required"

    while kills < 3 * MAX_CRASHES:
        until(lambda: scene.model.in_flight or has_ended())
        if scene.model.in_flight:
            _kill(scene, ally)
            ally, kills = _start_priced(scene, ALLY_CAP_PULL_REQUEST_DOLLARS=cap), kills + 1
        elif "CAP_PULL_REQUEST" in pull.check(CHECK).summary:
            break
        else:
            pull.comment("/ally retry")
            until(lambda: not has_ended() or "CAP_PULL_REQUEST" in pull.check(CHECK).summary)
    # Worked out from what the model received, and not from Ally's records.
    prices = Prices("openai", _PRICED_MODEL)
    most = sum(
        prices.usage(
            RequestUsage(
                input_tokens=len(it.prompt.encode()), output_tokens=it.body["max_completion_tokens"]
            )
        ).cost
        for it in scene.model.requests
    )
    scene.seen |= {"kills": kills, "requests": len(scene.model.requests), "cap": cap}
    scene.seen["the most that they could cost"] = round(most, 4)
    scene.expect("within the cap", most <= cap, True)
    scene.expect("ended by the cap", "CAP_PULL_REQUEST" in pull.check(CHECK).summary, True)


def _start_priced(scene, **variables):
    return scene.rig.start(
        "serve", ALLY_MODEL=f"openai-chat:{_PRICED_MODEL}", ALLY_LEASE=4, **variables
    )


def _start_hanging_review(scene, **variables):
    fifth_lens = {".github/ally/lenses/names.md": "Look for misleading names.\n"}
    scene.repo.commit("main", fifth_lens | {".github/ally.yml": "review: {effort: thorough}"})
    ally = _start_priced(scene, **variables)
    scene.model.hang(thinking=True)
    return ally, scene.open_pull()


def _kill(scene, ally):
    ally.kill()
    until(lambda: scene.model.in_flight == 0)


def _held_against_caps(scene):
    return scene.rig.database.read_now(spending.of_today, scene.repo.installation.id).cost


def _amounts(text):
    """To the cent. Plots have a zero for each empty day."""
    return sorted({f"${float(it):.2f}" for it in re.findall(r"\$(\d+\.\d+)", text)} - {"$0.00"})


def _folder(ally):
    return Path(ally.env["ALLY_DATA_DIR"])


SCENES = {
    scene.__name__.replace("_", "-"): scene
    for scene in (
        *(damaged_cache, refused_command, deleted_folder),
        *(full_disk, killed_review, repeated_kills),
    )
}

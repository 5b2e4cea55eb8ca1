"""An `ally serve` on loopback with a new database, and GitHub's events brought to it."""

import hmac
import json
import secrets
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from types import SimpleNamespace

from tests.support.server import ProcessServer

_DELIVERIES = "/app/hook/deliveries"


class Failed(Exception):
    """Says what Ally should have done."""


class LocalAlly:
    def __init__(self, target, process):
        self._target, self.process = target, process
        self._seen = {it["guid"] for it in self._deliveries()} if target.has_webhook else set()

    def catch_up(self):
        """Relay what is new in the App's delivery log. Without a webhook, a sweep polls."""
        if not self._target.has_webhook:
            return self.sweep()
        for delivery in reversed(self._deliveries()):
            ours = delivery["repository_id"] == self._target.repository["id"]
            if ours and delivery["guid"] not in self._seen:
                self._relay(delivery)
                self._seen.add(delivery["guid"])
        return None

    def sweep(self):
        bearer = {"Authorization": f"Bearer {self.process.env['ALLY_ADMIN_TOKEN']}"}
        counts = json.loads(self._post("/sweep", b"", bearer))
        if counts["failed"]:
            raise Failed(f"The sweep failed: {counts['failures']}")

    def _deliveries(self):
        return self._target.app("GET", f"{_DELIVERIES}?per_page=100")

    def _relay(self, delivery):
        if 200 <= (delivery["status_code"] or 0) < 300:
            # Its reviews could be taken for this server's.
            raise Failed("Another server answers the App's webhook. Stop it for this test.")
        logged = self._target.app("GET", f"{_DELIVERIES}/{delivery['id']}")
        # The log has the payload but not its bytes, so GitHub's signature would not fit.
        body = json.dumps(logged["request"]["payload"]).encode()
        signature = hmac.new(self.process.env["ALLY_WEBHOOK_SECRET"].encode(), body, "sha256")
        headers = {
            "Content-Type": "application/json",
            "X-GitHub-Event": delivery["event"],
            "X-GitHub-Delivery": delivery["guid"],
            "X-Hub-Signature-256": f"sha256={signature.hexdigest()}",
        }
        self._post("/webhook", body, headers)

    def _post(self, path, body, headers):
        status, text = self.process.request("POST", path, body, headers)
        if status >= 300:
            raise Failed(f"Ally answered POST {path} with {status}: {text}")
        return text


@contextmanager
def local_ally(target, env):
    inherited = {k: v for k, v in env.items() if not k.startswith("ALLY_LIVE_")}
    own = {
        "ALLY_APP_ID": target.credentials.app_id,
        "ALLY_PRIVATE_KEY": target.credentials.private_key,
        "ALLY_GITHUB_API_URL": target.api_url,
        "ALLY_WEBHOOK_SECRET": secrets.token_hex(20),
        "ALLY_ADMIN_TOKEN": secrets.token_hex(20),
        "ALLY_POLL": not target.has_webhook,
        # The test asks for each sweep, so that none can stand in for a webhook.
        "ALLY_POLL_INTERVAL": 86_400,
        "ALLY_SWEEP_INTERVAL": 0,
        # Empty gives the default, whatever the caller has set for a real server.
        **dict.fromkeys(["DATABASE_URL", "ALLY_LOG_LEVEL", "ALLY_RETRY_DELAY"], ""),
    }
    with (
        TemporaryDirectory(prefix="ally-live-") as folder,
        ProcessServer(SimpleNamespace(env=inherited), Path(folder, "data"), own) as process,
    ):
        yield LocalAlly(target, process)

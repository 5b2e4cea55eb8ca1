import errno
import json
import logging

from app import logs
from app.store.outage import unless_outage

ENVIRONMENT = {
    "ALLY_WEBHOOK_SECRET": "correct horse battery",
    "OPENAI_API_KEY": "plainlooking",
    "DATABASE_URL": "postgresql://ally:open%20sesame@db/ally",
    "ALLY_DATA_DIR": "/var/lib/ally",
}


def formatted(message, *, plain=False, **extra):
    record = logging.makeLogRecord({"msg": message, "levelname": "ERROR", **extra})
    return logs.Formatter(ENVIRONMENT, plain=plain).format(record)


def test_the_operators_secrets_are_hidden_in_messages_fields_and_tracebacks():
    failure = ValueError("refused open sesame")
    text = formatted(
        "sent plainlooking to /var/lib/ally",
        exc_info=(ValueError, failure, None),
        detail=["correct horse battery"],
        sha="0123456789abcdef0123456789abcdef01234567",
    )
    assert not [it for it in ("plainlooking", "sesame", "horse") if it in text]
    assert json.loads(text)["sha"] == "0123456789abcdef0123456789abcdef01234567"
    assert "/var/lib/ally" in text


def test_an_unheard_write_in_an_outage_is_not_logged_as_a_crash():
    def record(error):
        return logging.makeLogRecord({"exc_info": (type(error), error, None)})

    assert not unless_outage(record(OSError(errno.ENOSPC, "No space left on device")))
    assert unless_outage(record(KeyError()))


def test_other_peoples_text_cannot_forge_a_line_or_steer_a_terminal():
    assert "\n" not in formatted('a\n{"level": "info"}')
    assert "\x1b" not in formatted("a\x1b[2J", plain=True)

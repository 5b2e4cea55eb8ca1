import os
import re
import subprocess
from pathlib import Path
from unittest import mock

import pytest

from app.github.addresses import on_same_server
from app.settings import Settings, SettingsError, from_environment
from tests.support.server import ALLY, outside_environment


def read(**variables):
    with mock.patch.dict(os.environ, outside_environment() | variables, clear=True):
        return from_environment(Settings)


@pytest.mark.parametrize(
    ("name", "value", "rule"),
    [
        *(("ALLY_CONCURRENCY", it, "whole number") for it in ("0", "-1", "1.5", "NaN", "many")),
        *(("ALLY_GATE_TIMEOUT", it, "0 or more") for it in ("-1", "nan", "inf", "5m")),
        ("ALLY_STALL_TIMEOUT", "0", "more than 0"),
        ("PORT", "70000", "port"),
        ("ALLY_MODEL", "gpt", "provider:model"),
        ("ALLY_LENS_MODELS", "tests", "lens=provider:model"),
        ("ALLY_GITHUB_API_URL", "github.example", "URL"),
    ],
)
def test_a_bad_value_is_refused_with_its_name_and_rule(name, value, rule):
    with pytest.raises(SettingsError, match=f"^{name} must be .*{rule}"):
        read(**{name: value})


def test_a_refusal_never_repeats_a_secret():
    with pytest.raises(SettingsError) as refusal:
        read(DATABASE_URL="mysql://ally:hunter2@db/ally")
    assert str(refusal.value) == "DATABASE_URL must be a postgresql:// URL."


def test_values_are_read_as_people_type_them():
    settings = read(ALLY_CONCURRENCY=" 15\r", ALLY_MODEL="None", ALLY_LOG_LEVEL="INFO", PORT="")
    assert (settings.concurrency, settings.models(), settings.port) == (15, None, 3000)


@pytest.mark.parametrize(
    ("changes", "named"),
    [
        ({"ALLY_CONCURRENCY": "0"}, "ALLY_CONCURRENCY"),
        ({"ALLY_WEBHOOK_SECRET": ""}, "ALLY_WEBHOOK_SECRET"),
        ({"ALLY_PRIVATE_KEY": "not a key"}, "ALLY_PRIVATE_KEY"),
    ],
)
def test_the_server_does_not_start_on_a_bad_setting(github, tmp_path, changes, named):
    env = outside_environment() | github.env | {"ALLY_DATA_DIR": str(tmp_path)} | changes
    ended = subprocess.run([ALLY, "serve"], env=env, capture_output=True, text=True, timeout=60)
    assert ended.returncode == 2
    assert ended.stderr.startswith(f"{named} must be")


@pytest.mark.parametrize(
    ("clone", "api", "same"),
    [
        ("https://github.com/o/r.git", "https://api.github.com", True),
        ("https://org.ghe.com/o/r.git", "https://api.org.ghe.com", True),
        ("https://git.example/o/r.git", "https://git.example/api/v3", True),
        ("http://github.com/o/r.git", "https://api.github.com", False),
        ("https://github.com.example/o/r.git", "https://api.github.com", False),
        ("https://git.example:8443/o/r.git", "https://git.example/api/v3", False),
    ],
)
def test_a_token_goes_only_to_the_configured_server(clone, api, same):
    assert on_same_server(clone, api) is same


def test_every_setting_is_documented():
    page = (Path(__file__).parents[2] / "docs" / "settings.md").read_text()
    names = {field.alias or f"ALLY_{name.upper()}" for name, field in Settings.model_fields.items()}
    assert set(re.findall(r"`(ALLY_\w+|PORT|DATABASE_URL)`", page)) == names

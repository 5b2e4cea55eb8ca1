import json
import string

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from reviewers.source.secrets import MASK, find_secrets, mask
from tests.support.credentials import github_token, noise, private_key

CAPITALS = string.ascii_uppercase + "234567"
CERTAIN = [
    ("github", "{}", github_token()),
    ("github", "token {}", f"ghs_4821_eyJ{noise(33)}.{noise(150)}.{noise(120)}-_{noise(200)}"),
    ("github", "{}", f"github_pat_{noise(22)}_{noise(59)}"),
    ("gitlab", "{}", "glpat-" + noise(20)),
    ("aws", "id = '{}'", "AKIA" + noise(16, CAPITALS)),
    ("aws", "AWS_SECRET_ACCESS_KEY={}", noise(40)),
    ("slack", "{}", f"xoxb-{noise(12, string.digits)}-{noise(13, string.digits)}-{noise(24)}"),
    ("stripe", "{}", "sk_live_" + noise(24)),
    ("anthropic", "{}", "sk-ant-api03-" + noise(93)),
    ("openai", "{}", "sk-proj-" + noise(120)),
    ("npm", "{}", "npm_" + noise(36)),
    ("url", "postgres://app:{}@db.internal.net/app", noise(20)),
]


@pytest.mark.parametrize(("kind", "line", "secret"), CERTAIN, ids=[row[0] for row in CERTAIN])
def test_a_provider_credential_is_found_and_wholly_masked(kind, line, secret):
    text = f"first\r\n{line.format(secret)}\r\n"
    assert [(found.kind, found.line) for found in find_secrets(text)] == [(kind, 2)]
    assert mask(text) == text.replace(secret, MASK)


@pytest.mark.parametrize(
    ("line", "secret"),
    [
        ('api_key = "{}"', noise(32)),
        ('"clientSecret": "{}",', noise(32, "0123456789abcdef")),
        ("SESSION_TOKEN={}", noise(24)),
        ('token: str = "{}"', noise(24)),
        ('password = "{}"', "hunter2hunter2"),
        ("Authorization: Bearer {}", noise(30)),
        ("redis://:{}@localhost:6379", "opensesame"),
        ("https://user:{}@example.com", "p@ss"),
        ("{}", "AIza" + noise(35)),
        ("{}", f"eyJ{noise(20)}.eyJ{noise(40)}.{noise(43)}"),
        ("  12 +{}", noise(64)),
    ],
)
def test_a_likely_secret_is_masked_but_not_reported(line, secret):
    assert mask(line.format(secret)) == line.format(MASK)
    assert find_secrets(line.format(secret)) == []


@pytest.mark.parametrize(
    "text",
    [
        "AKIA" + "IOSFODNN7EXAMPLE",
        "aws_secret_access_key = wJalrXUtnFEMI/K7MDENG/bPxRfiCY" + "EXAMPLEKEY",
        "ghp_" + "x" * 36,
        "ghp_" + string.ascii_lowercase + string.digits,
        "sk-ant-api03-your-key-here-" + noise(40),
        f"https://bucket.s3.amazonaws.com/a?X-Amz-Credential=AKIA{noise(16, CAPITALS)}%2F2026",
        "-----BEGIN PRIVATE KEY-----\n...\n-----END PRIVATE KEY-----",
    ],
)
def test_a_placeholder_is_not_reported(text):
    assert find_secrets(text) == []


@pytest.mark.parametrize(
    "code",
    [
        "token = self.settings.oauth2_token",
        'key = "user_profile_settings_v2"',
        "apiKey: defaultAWSAPIKeyEnv,",
        "secret = load_secret_from_vault(name)",
        'url = f"postgres://{user}:{password}@{host}/db"',
        "password: ${{ secrets.REGISTRY_PASSWORD }}",
        "uses: actions/checkout@" + noise(40, "0123456789abcdef"),
        'cacheKey = "static/images/logo-large.png"',
        "# -----BEGIN PRIVATE KEY-----\nos.system(command)\n# -----END PRIVATE KEY-----",
    ],
)
def test_ordinary_code_stays_visible(code):
    assert mask(code) == code


@pytest.mark.parametrize("write", [str, json.dumps, lambda key: key.replace("\n", "\r\n    ")])
def test_a_private_key_is_found_once_and_none_of_it_is_left(write):
    text = write(private_key())
    assert [found.kind for found in find_secrets(text)] == ["private-key"]
    assert not [line for line in private_key().splitlines()[1:-1] if line[:8] in mask(text)]


PIECES = [github_token(), private_key(), "\n", "\r\n", "key=", '"', "://a:", "@", " ", noise(20)]


@settings(derandomize=True, max_examples=150, deadline=None)
@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=4), max_size=12).map("".join))
def test_masking_keeps_every_line_and_leaves_nothing_to_find(text):
    assert mask(text).count("\n") == text.count("\n")
    assert github_token() not in mask(text)
    assert find_secrets(mask(text)) == []

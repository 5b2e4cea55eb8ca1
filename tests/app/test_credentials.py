import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec
from pydantic import SecretStr

from app.credentials import Credentials, find_credentials, store_credentials
from app.settings import Settings, SettingsError


@pytest.fixture
def key(github):
    return github.app.private_key


def key_from(text):
    settings = Settings.model_construct(app_id="1", private_key=SecretStr(text))
    return find_credentials(settings).private_key


def test_a_key_works_as_people_paste_it(key):
    for pasted in (
        key,
        key.strip(),
        key.replace("\n", "\r\n"),
        key.replace("\n", "\\n"),
        key.replace("\n", "\\r\\n"),
        key.replace("\n", "\\\\n"),
        key.replace("\n", " "),
        key.replace("\n", ""),
        key.replace("\n", "\n    "),
        '"' + key.replace("\n", "\\n") + '"',
        f"'{key}'",
    ):
        assert key_from(pasted) == key


def test_a_key_works_from_a_file(key, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / "app key.pem").write_text(key.replace("\n", "\r\n"), "utf-8-sig")
    for path in (f"{tmp_path}/app key.pem", "~/app key.pem", '"~/app key.pem"'):
        assert key_from(path) == key


def test_a_bad_key_is_named_and_never_shown(key):
    curve = ec.generate_private_key(ec.SECP256R1()).private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    body = "".join(key.splitlines()[1:-1])
    for text, cause in (
        (key[:900], "cut short"),
        (key.splitlines()[0], "cut short"),
        (curve.decode(), "another kind"),
        (body, "neither PEM nor a readable file"),
        ("~no-such-user/key.pem", "neither PEM nor a readable file"),
    ):
        with pytest.raises(SettingsError, match=f"ALLY_PRIVATE_KEY.*{cause}") as caught:
            key_from(text)
        assert body[:40] not in str(caught.value)


def test_the_environment_comes_before_what_set_up_chose(key, tmp_path):
    bare = Settings.model_construct(data_dir=tmp_path)
    moved = Settings.model_construct(data_dir=tmp_path, github_api_url="https://new.test/api/v3")
    store_credentials(bare, Credentials(app_id="1", private_key=key, api_url="https://old.test"))
    stored = find_credentials(bare)
    assert stored.applied_to(bare).github_api_url == "https://old.test"
    assert stored.applied_to(moved).github_api_url == "https://new.test/api/v3"


def test_a_damaged_file_does_not_reopen_set_up(tmp_path):
    (tmp_path / "credentials.json").write_text("{")
    with pytest.raises(SettingsError, match=r"credentials\.json"):
        find_credentials(Settings.model_construct(data_dir=tmp_path))

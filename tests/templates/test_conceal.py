import pytest

from templates.conceal import concealed


@pytest.mark.parametrize(
    ("said", "shown"),
    [
        ("in organization org-abcdefgh on tokens", "in organization (id) on tokens"),
        ("Project `proj_8Hq2Lw5Nn1` does not have access", "Project `(id)` does not have access"),
        ("your organization (0f8e1c2a-1b2c-4d5e-8f90-123456789abc)", "your organization ((id))"),
        ("for consumer 'project_number:123456'.", "for consumer 'project_number:(id)'."),
        ("projects/acme/locations/us was not found", "projects/(id)/locations/us was not found"),
        ("User: arn:aws:iam::123456789012:user/ally is not", "User: (id) is not"),
        ("No such file: '/home/a b/.cache/x'", "No such file: '(path)'"),
        ("unable to write /data/git/1.git/x: full", "unable to write (path): full"),
        (r"cannot open C:\ally\data", "cannot open (path)"),
        ("unable to access 'https://git.example/a.git/': 500", "unable to access '(URL)': 500"),
        ("Could not resolve host: gitbox", "Could not resolve host: (host)"),
        ("Failed to connect to gitbox port 443 after", "Failed to connect to (host) after"),
        ("dial tcp 10.0.0.7:8000 or [fd00::7]:8000 or vllm:8000", "dial tcp {0} or {0} or {0}"),
        ("upstream llm.team.svc.cluster.local failed", "upstream (host) failed"),
    ],
)
def test_what_is_private_is_left_out(said, shown):
    assert concealed(said) == concealed(concealed(said)) == shown.format("(host)")


@pytest.mark.parametrize(
    "said",
    [
        "openai-chat:llama3.1:70b: HTTP 429: Limit 30000, Used 29000. Try again in 1.2s.",
        "anthropic:claude-opus-4-6: Your organization must be verified. Check your account.",
        "ty: did not finish src/app/main.test.py in 20 seconds",
        "GitHub did not answer: TimeoutError (GET /repos/org/widgets/pulls/1)",
        "3,001 files, and the limit is 3,000",
    ],
)
def test_the_cause_stays(said):
    assert concealed(said) == said

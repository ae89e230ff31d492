import pytest

from sgate.engine.plan.variables import inherited_credentials

RANDOM = "Zq7canary4Lm9Xc2Vb8Nw5Rt1Yp6Ks3"
LIKE_A_PATH = "/JalrXUtnFEMI/K7MDENG/bPxRfiCYEXAMPLEKEY"


@pytest.mark.parametrize(
    ("name", "value", "masked"),
    [
        ("CI_JOB_TOKEN", "open-sesame", ["open-sesame"]),
        ("PGPASSWORD", "hunter2", ["hunter2"]),
        ("DB_PASSWORD_PROD", "hunter2", ["hunter2"]),
        ("SSHPASS", "hunter2", ["hunter2"]),
        ("npm_config__authToken", RANDOM, [RANDOM]),
        ("TF_TOKEN_app_terraform_io", RANDOM, [RANDOM]),
        ("WANDB_KEY", RANDOM, [RANDOM]),
        ("AWS_SECRET_ACCESS_KEY", LIKE_A_PATH, [LIKE_A_PATH]),
        ("MINE", f"ghp_{RANDOM}", [f"ghp_{RANDOM}"]),
        ("HEADERS", f"Authorization: Bearer {RANDOM}", [RANDOM]),
        ("DSN", "host=db password='open-sesame'", ["open-sesame"]),
        ("https_proxy", "http://me:p%40ss-word@proxy:3128", ["p%40ss-word", "p@ss-word"]),
        ("http_proxy", "me:open-sesame@proxy:3128", ["open-sesame"]),
        ("PIP_INDEX_URL", f"https://{RANDOM}@pypi.example.org/simple", [RANDOM]),
        ("INDEX", "https://pypi.example.org/of-the-site/simple", ["of-the-site"]),
        ("POSTGRES_PASSWORD", "postgres", ["POSTGRES_PASSWORD=postgres"]),
        ("DATABASE_URL", "postgres://postgres:postgres@db/test", [":postgres@"]),
    ],
)
def test_credentials_are_found(name, value, masked):
    assert sorted(inherited_credentials({name: value}, ["of-the-site", "unused-secret"])) == masked


def test_harmless_values_are_left():
    environment = {
        "TOKENIZERS_PARALLELISM": "false",
        "HF_HUB_DISABLE_IMPLICIT_TOKEN": "1",
        "MAX_NEW_TOKENS": "131072",
        "EOS_TOKEN": "<|endoftext|>",
        "TOKENIZER": "meta-llama/Llama-3.1-8B-Instruct",
        "HF_TOKEN_PATH": "cache/huggingface/token",
        "GOOGLE_APPLICATION_CREDENTIALS": "/home/me/key-5f3a9c0d1b2e.json",
        "SSH_PRIVATE_KEY": "~/.ssh/id_ed25519",
        "SSH_AUTH_SOCK": "/tmp/ssh-XXXXb3kQ9z/agent.4242",
        "PWD": "/home/me/project",
        "CACHE_KEY": "linux-5f3a9c0d1b2e5f3a9c0d1b2e",
        "SORT_KEY": "duration_seconds",
        "AUTH_METHOD": "client_credentials",
        "GIT_AUTHOR_EMAIL": "someone@example.org",
        "GITHUB_SHA": "5f3a9c0d1b2e5f3a9c0d1b2e5f3a9c0d1b2e5f3a",
        "REMOTE": "ssh://git@example.org:2222/acme/transport.git",
        "IMAGE": "cuda:12.4@sha256:5f3a9c0d1b2e",
        "CMAKE_ARGS": "-DWITH_TOKEN=OFF",
        "BASH_FUNC_login%%": "() { token=$(cat)\n}",
    }
    assert inherited_credentials(environment) == set()

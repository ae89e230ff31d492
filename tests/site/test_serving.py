import pytest

from sgate.model.errors import InputError
from sgate.model.site import (
    AllowSettings,
    ApprovalLabel,
    AppSettings,
    CiServer,
    LlmSettings,
    RepoSettings,
    ServerSettings,
)


def test_every_key(site, tmp_path):
    loaded = site("""
        clusters: {dl: , guest: }
        secrets: {HF: {env: CI_HF}}
        model: {url: "http://127.0.0.1:8081/v1/", name: local, key_env: KEY, timeout: 2m}
        server: {listen: "0.0.0.0:9", url: "https://ci.example.org/", token_env: T,
                 trusted_proxies: 10.0.0.0/8}
        repos:
          - name: acme/transport
            app: {id: 7, key_file: app.pem}
            webhook_secret_env: HOOK
            poll: 5s
            pipelines: [./sgate.yml, ci/gpu.yml]
            cluster: dl
            outsiders_cluster: guest
            users: "@tester"
            maintainers: [maintainer]
            run_on_push: true
            post_merge: yes
            secrets: HF
            allow: {clusters: local, accounts: [a], qos: [q], sbatch: [licenses, --comment=ci]}
            triage_actions: false
            ci_servers: [{kind: jenkins, url: "https://jenkins.example.org/", user: ci, token_env: J}]
            label: {name: approved, approvals: 2}
          - {name: acme/other, forge: gitea, api_url: "http://127.0.0.1:3/api/v1",
             token_env: G, pipelines: []}
    """)
    assert loaded.model == LlmSettings("http://127.0.0.1:8081/v1", "local", "KEY", 120)
    assert loaded.server == ServerSettings("0.0.0.0", 9, "https://ci.example.org", "T", ("10.0.0.0/8",))
    assert loaded.repos == (
        RepoSettings(
            "acme/transport",
            app=AppSettings("7", str(tmp_path / "app.pem")),
            webhook_secret_env="HOOK",
            poll_s=5,
            pipelines=("sgate.yml", "ci/gpu.yml"),
            cluster="dl",
            outsiders_cluster="guest",
            users=("tester",),
            maintainers=("maintainer",),
            run_on_push=True,
            post_merge=True,
            secrets=("HF",),
            allow=AllowSettings(("local",), ("a",), ("q",), ("--licenses", "--comment=ci")),
            triage_actions=False,
            ci_servers=(CiServer("jenkins", "https://jenkins.example.org", "ci", "J"),),
            label=ApprovalLabel("approved", 2),
        ),
        RepoSettings("acme/other", "gitea", "http://127.0.0.1:3/api/v1", "G", pipelines=()),
    )


@pytest.mark.parametrize(
    ("listen", "expected"),
    [("8000", ("127.0.0.1", 8000)), (":8000", ("127.0.0.1", 8000)), ("[::1]:0", ("::1", 0))],
)
def test_forms_of_listen(site, listen, expected):
    server = site(f"server: {{listen: '{listen}'}}").server
    assert (server.host, server.port) == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("server:\n  listen: localhost", ":2: server.listen: expected HOST:PORT"),
        ("server:\n  listen: 'a:70000'", ":2: server.listen: expected HOST:PORT"),
        ("server:\n  trusted_proxies: [proxy]", ":2: .*an address or a network"),
        ("model:\n  url: 127.0.0.1:8081\n  name: m", ":2: model.url: expected an address"),
        ("model: {name: m}", ":1: model: 'url' is missing"),
        ("repos:\n- name: transport", ":2: repos.name: expected OWNER/NAME"),
        ("repos:\n- name: ../..", ":2: repos.name: expected OWNER/NAME"),
        ("repos:\n- name: a/b\n- name: A/b", ":3: A/b is listed twice"),
        ("repos:\n- name: x\n- name: a/b\n  cluster: locl", ":4: No cluster is named 'locl'. .*local"),
        ("repos:\n- name: a/b\n  outsiders_cluster: guest", ":3: No cluster is named 'guest'"),
        ("repos:\n- name: a/b\n  allow:\n    clusters: dl", ":4: No cluster is named 'dl'"),
        ("repos:\n- name: a/b\n  allow: {sbatch: [-L]}", ":3: .*a long option"),
        ("repos:\n- name: a/b\n  secrets: [HF]", ":3: No secret is named 'HF'"),
        ("repos:\n- name: a/b\n  pipelines: [../x.yml]", ":3: .*from the repository's root"),
        ("repos:\n- name: a/b\n  pipelines: [x.yml, ./x.yml]", ":3: x.yml is listed twice"),
        ("repos:\n- name: a/b\n  forge: gitea", ":3: Gitea needs an `api_url`"),
        ("repos:\n- name: a/b\n  token_env: T\n  app: {id: 1, key_file: k}", ":4: .*not both"),
        ("secrets:\n  T: {env: T}\nserver: {token_env: T}", ":2: .*one of sgate's own credentials"),
        ("repos:\n  a/b: {forge: github}", ":2: Unknown key 'a/b'"),
    ],
)
def test_faults_name_the_line(site, text, message):
    with pytest.raises(InputError, match=f"site.yml{message}"):
        site(text)


def test_a_token_in_the_file_is_not_repeated(site):
    with pytest.raises(InputError, match="Did you mean 'token_env'") as raised:
        site("repos:\n- name: a/b\n  token: hunter2")
    assert "hunter2" not in str(raised.value)

import pytest

from sgate.model.errors import InputError
from sgate.model.notice import NoticeAddress

TOKEN = "s3cr3tT0ken"
HOOK, MAIL = NoticeAddress(env="HOOK"), NoticeAddress("ci@example.org")


def with_notify(text, key="notify"):
    return f"repos:\n  - name: acme/demo\n    {key}: {text}\n"


@pytest.mark.parametrize(
    ("text", "addresses"),
    [
        ("{env: HOOK}", [HOOK]),
        ("[$HOOK, '${HOOK}', {url_env: HOOK}, {webhook: $HOOK}]", [HOOK]),
        ("ci@example.org", [MAIL]),
        ("mailto:ci@example.org, b@example.org", [MAIL, NoticeAddress("b@example.org")]),
        ("{env: [HOOK], mail: [ci@example.org]}", [HOOK, MAIL]),
        (
            "{mail: a@b.org, smtp: 'relay:2525', from: c@b.org}",
            [NoticeAddress("a@b.org", None, "relay:2525", "c@b.org")],
        ),
        ("mailto://relay?to=a@b.org", [NoticeAddress("mailto://relay?to=a@b.org")]),
        ("[{url: 'http://relay:81/v1/ci-news'}]", [NoticeAddress("http://relay:81/v1/ci-news")]),
        ("{chat: [{env: HOOK}], mail: {to: ci@example.org}}", [HOOK, MAIL]),
        ("[]", []),
    ],
)
def test_the_ways_to_write_an_address(site, text, addresses):
    assert list(site(with_notify(text)).repos[0].notify) == addresses


@pytest.mark.parametrize(
    ("text", "error"),
    [
        (f"https://hooks.slack.com/services/T1/B2/{TOKEN}", "may hold a token.*{env: NAME}"),
        (f"[{{url: 'slack://{TOKEN}/b/c'}}]", "may hold a token"),
        (f"https://chat.example.org/hook?key={TOKEN}", "may hold a token"),
        (f"json://me:{TOKEN}@relay/ci", "may hold a token"),
        (f"mailtos://me:{TOKEN}@example.org", "may hold a token"),
        (f"mailtos://me:{TOKEN}/x@example.org", "may hold a token"),
        (f"mailtos://example.org?user=me&pass={TOKEN}", "may hold a token"),
        (f"{{env: 'https://chat/{TOKEN}'}}", "expected a variable's name"),
        (f"{{slack: {TOKEN}}}", "unknown key 'slack'"),
        (f"{{mail: a@b.org, smtp: 'me:{TOKEN}@relay'}}", "expected HOST or HOST:PORT"),
        (TOKEN, "expected a mail address, a URL or a variable"),
        ("[[a], ~]", "expected a mail address"),
        ("{smtp: relay}", "the entry names no address"),
    ],
)
def test_a_token_in_the_file_is_refused_and_not_repeated(site, text, error):
    with pytest.raises(InputError, match=f"site.yml:3: notify: .*{error}") as raised:
        site(with_notify(text))
    assert TOKEN not in str(raised.value)


@pytest.mark.parametrize(
    ("key", "text", "error"),
    [
        ("notfy", "URL", "Did you mean 'notify'"),
        ("notify", "\n    - 'URL", "4: Not valid YAML"),
        ("notify", "URL: x", "A colon and a space"),
        ("notify", "{URL}", "has no value"),
        ("token", f"'{TOKEN}", "Not valid YAML"),
        ("URL", "x", "nknown key"),
        ("poll", "URL", "poll"),
    ],
)
def test_no_other_error_repeats_a_token(site, key, text, error):
    with pytest.raises(InputError, match=error) as raised:
        site(with_notify(text, key).replace("URL", f"https://chat.example.org/hooks/{TOKEN}/{'x' * 80}"))
    assert TOKEN not in str(raised.value)


def test_no_job_gets_the_variable(site):
    assert site(with_notify("$HOOK")).credential_variables == {"HOOK"}
    with pytest.raises(InputError, match="one of sgate's own credentials"):
        site(with_notify("$HOOK") + "secrets: {CHAT: {env: HOOK}}")

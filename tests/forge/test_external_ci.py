"""Which links lead to a log. Nothing is fetched here."""

import contextlib

import pytest

from sgate.forge.external_ci import Build, CiClient
from sgate.model.site import CiServer

JENKINS = "https://ci.example.org/jenkins"
AZURE = "https://azure.example.org/acme"


def build_at(kind, url, link):
    with contextlib.closing(CiClient(CiServer(kind, url))) as client:
        return client.build_at(link)


@pytest.mark.parametrize(
    ("link", "path"),
    [
        ("/job/ring/12/", "/job/ring/12"),
        ("/job/ring/12/display/redirect?page=tests", "/job/ring/12"),
        ("//job/team/job/PR-7/3/console#L5", "/job/team/job/PR-7/3"),
        ("/view/All/job/404/5/testReport/7", "/view/All/job/404/5"),
        ("/job/ring/arch=arm,os=el9/12/", "/job/ring/arch=arm,os=el9/12"),
        ("/job/my%20ring/job/fix%252Fit/2", "/job/my%20ring/job/fix%252Fit/2"),
        ("/blue/organizations/jenkins/team%2Fring/detail/ring/9/pipeline/4", "/job/team/job/ring/9"),
        ("/blue/organizations/jenkins/ring/detail/PR-7/9/pipeline", "/job/ring/job/PR-7/9"),
    ],
)
def test_links_to_a_jenkins_build(link, path):
    assert build_at("jenkins", JENKINS, JENKINS + link) == Build(f"/jenkins{path}")


@pytest.mark.parametrize(
    "link",
    [
        "http://ci.example.org/jenkins/job/ring/1",
        "https://ci.example.org:8443/jenkins/job/ring/1",
        "https://ci.example.org.example.net/jenkins/job/ring/1",
        "https://ci.example.org@example.net/jenkins/job/ring/1",
        "https://example.net/https://ci.example.org/jenkins/job/ring/1",
        "https://ci.example.org/jenkins-private/job/ring/1",
        "https://ci.example.org/jenkins/../private/job/ring/1",
        "https://ci.example.org/jenkins/%2e%2e/private/job/ring/1",
        "https://ci.example.org/jenkins/job/..%252f..%252fprivate/1",
        "https://ci.example.org/jenkins/..;/private/job/ring/1",
        "https://ci.example.org/jenkins/job/ring/build/job/ring/1",
        "https://ci.example.org/jenkins/job/ring/",
        "https://ci.example.org:port/jenkins/job/ring/1",
        "https://[ci.example.org/jenkins/job/ring/1",
        "/jenkins/job/ring/1",
    ],
)
def test_links_that_are_not_followed(link):
    assert build_at("jenkins", JENKINS, link) is None


def test_a_server_may_be_narrowed_to_a_folder():
    url = "https://CI.example.org:443/jenkins/job/public/"
    assert build_at("jenkins", url, f"{JENKINS}/job/public/job/ring/1") == Build(
        "/jenkins/job/public/job/ring/1"
    )
    assert build_at("jenkins", url, f"{JENKINS}/job/public-not/1") is None


def test_links_to_an_azure_build():
    path = "/acme/Ring/_apis/build/builds/42"
    assert build_at("azure", AZURE, f"{AZURE}/Ring/_build/results?buildId=42") == Build(path)
    assert build_at("azure", AZURE, f"{AZURE}/Ring/_build/index?buildId=42&view=logs&j=c3") == Build(
        path, "c3"
    )
    assert build_at("azure", AZURE, f"{AZURE}/Ring/_build/results?buildId=../1") is None
    assert build_at("azure", AZURE, f"{AZURE}-other/Ring/_build/results?buildId=42") is None

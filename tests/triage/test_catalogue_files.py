"""The built-in signatures are well formed, and each wins on its own examples."""

import re
from dataclasses import replace
from pathlib import Path

import pytest

import sgate.triage
from sgate.model.verdict import Category
from sgate.triage.catalogue.signature import PLACEHOLDER, Scope, SignatureRole
from sgate.triage.catalogue.signature_file import read_signatures

FOLDER = Path(sgate.triage.__file__).parent / "catalogue/signatures"
FILES = sorted(FOLDER.glob("*.yml"))
SIGNATURES = [signature for path in FILES for signature in read_signatures(path, built_in=True)]
CAUSES = [signature for signature in SIGNATURES if signature.role is SignatureRole.CAUSE]


def ids(signatures):
    return sorted(signature.id for signature in signatures)


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.stem)
def test_passes_the_checks_that_a_users_file_gets(path):
    assert read_signatures(path)


def test_a_built_in_file_means_the_same_as_a_users():
    path = FOLDER / "compilers.yml"
    quick, full = (read_signatures(path, built_in=built_in) for built_in in (True, False))
    assert [replace(one, precedence=0) for one in quick] == [replace(one, precedence=0) for one in full]


def test_ids_are_unique_across_files():
    assert ids(SIGNATURES) == sorted(set(ids(SIGNATURES)))


def test_every_signature_has_an_example():
    assert ids(signature for signature in SIGNATURES if not signature.matches) == []


def test_no_other_signature_takes_an_example():
    taken = [
        (signature.id, other.id, example)
        for signature in SIGNATURES
        for example in signature.matches
        for other in SIGNATURES
        if other.precedence >= signature.precedence
        and (other.role, other.category) != (signature.role, signature.category)
        and other.scope is not Scope.TRANSPORT
        and other.matches_text(example)
    ]
    assert taken == []


def test_every_fault_of_the_cluster_says_what_to_do():
    known = [signature for signature in CAUSES if signature.category.blames_cluster]
    assert ids(signature for signature in known if not signature.fix) == []


def test_every_pattern_fills_the_summary():
    unfilled = [
        (signature.id, pattern)
        for signature in SIGNATURES
        for pattern in signature.patterns
        if set(PLACEHOLDER.findall(signature.summary + signature.fix + signature.experiment))
        - set(re.compile(pattern).groupindex)
    ]
    assert unfilled == []


def test_timeouts_have_a_documented_kind():
    kinds = {signature.kind for signature in SIGNATURES if signature.category is Category.TIMEOUT}
    assert kinds <= {"hang", "slow", "unclear"}


def test_no_line_can_call_a_failure_flaky_or_old():
    assert not {signature.category for signature in SIGNATURES} & {Category.FLAKY, Category.PREEXISTING}


def test_few_services_can_excuse_a_failed_test():
    anywhere = [each for each in CAUSES if each.scope is Scope.ANYWHERE]
    excusing = {each.kind for each in anywhere if each.category in (Category.INFRA, Category.CAPACITY)}
    assert excusing == {"filesystem", "model-hub"}


def test_general_vocabulary_never_blames_the_cluster():
    vocabulary = read_signatures(FOLDER / "vocabulary.yml", built_in=True)
    assert (
        ids(each for each in vocabulary if each.category.blames_cluster or each.role is SignatureRole.CAUSE)
        == []
    )

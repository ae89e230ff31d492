# The notes of sgate's own runner. Only a match that starts with "sgate: " counts on one.
signatures:
  - id: sgate-test-stopped
    pattern: '^sgate: The test (?P<test>.+) (?:timed out after|hung with no output for) '
    category: timeout
    kind: hang
    precedence: 57
    summary: The test {test} did not finish, and was stopped.
    fix: Find what it waits for in the saved stacks, or raise its timeout if it is only slow.
    matches: 'sgate: The test ring.py::test_sum timed out after 5m.'
    misses: 'sgate: The test ring.py::test_sum ended its process, which exited with code 134.'

  - id: sgate-test-ended-process
    pattern: '^sgate: The test (?P<test>.+) ended its process'
    category: code
    kind: crash
    precedence: 56
    summary: The test {test} ended its own process.
    fix: Run that test alone, under a debugger or a sanitizer.
    matches: 'sgate: The test Ring.Sum ended its process, which exited with code 134 (SIGABRT).'

  - id: sgate-registry-down
    pattern: '^sgate: The image \S+ could not be started on \S+ its registry \S+ is down'
    category: infra
    kind: registry
    precedence: 77
    severity: transient
    scope: tooling
    summary: The image's registry is down, so nothing tells what its tag stands for now.
    fix: Retry after a pause, or name the image by its digest.
    matches: 'sgate: The image hub.example.org/a:1 could not be started on n1: its registry hub.example.org is down (HTTP 503).'
    misses: 'sgate: The image hub.example.org/a:1 could not be started on n1: podman exited with code 125.'

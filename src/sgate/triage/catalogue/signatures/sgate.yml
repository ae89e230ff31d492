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

  - id: sgate-step-silent
    pattern: '^sgate: Step ''.*'' was stopped after \S+ without output'
    category: timeout
    kind: hang
    precedence: 40
    summary: The step printed nothing for so long that it was stopped.
    matches: 'sgate: Step ''solve'' was stopped after 4m without output.'

  - id: sgate-step-time-limit
    pattern: '^sgate: (?:Step )?''.*'' was stopped (?:at its timeout of|shortly before the job''s time limit)'
    category: timeout
    kind: unclear
    precedence: 40
    summary: The step reached its time limit.
    fix: Raise the limit if the step was still making progress.
    matches: 'sgate: Step ''solve'' was stopped at its timeout of 5m.'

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

  - id: sgate-metric-vanished
    pattern: '^sgate: The metric (?P<metric>.+) has vanished: '
    category: code
    kind: metrics
    precedence: 89
    summary: The change does not print the metric {metric} as the base does.
    fix: Print it in every run, or leave it out of the benchmark's `metrics`.
    matches: 'sgate: The metric copy-4k has vanished: the base prints it.'

  - id: sgate-benchmark-output
    pattern: '^sgate: The benchmark''s (?:output|file .+) (?P<fault>shows a wrong result|cannot be read): '
    category: code
    kind: metrics
    precedence: 55
    summary: The benchmark's output {fault}.
    fix: Run the benchmark's command by hand, and look at what it prints.
    matches: 'sgate: The benchmark''s output cannot be read: line 3: the row is cut off.'

  - id: sgate-metric-slower
    pattern: '^sgate: The metric (?P<metric>.+) is slower: '
    category: code
    kind: slower
    precedence: 88
    summary: The metric {metric} is slower than at the base.
    fix: Profile it at the base and with the change. If the loss is meant, raise `threshold`.
    matches: 'sgate: The metric copy is slower: 13 us against the base''s 10 us, ratio 1.300, 15 pairs.'
    misses: 'sgate: After 15 pairs: 1 slower.'

  - id: sgate-metric-undecided
    pattern: '^sgate: The metric (?P<metric>.+) is undecided: '
    category: unknown
    kind: undecided
    precedence: 87
    summary: A loss in the metric {metric} was neither shown nor ruled out.
    fix: Raise the benchmark's `budget`, or make it quieter.
    matches: 'sgate: The metric copy is undecided: 11 us against the base''s 10 us, noise 9.0%, 15 pairs.'

# How CI services end a job: limits, cancellations and exit codes.
signatures:
  - id: ci-time-limit
    pattern:
      - 'has exceeded the maximum execution time of'
      - 'The action (?:''.*'' )?has timed out'
      - 'ran longer than the maximum time of \d+ minutes'
      - '##\[error\]The task has timed out'
      - 'execution took longer than \S+'
      - 'could not run to completion because the timeout was exceeded'
      - 'Build timed out \(after \d+ minutes\)'
      - 'Cancelling nested steps due to timeout'
      - 'Timeout has been exceeded'
      - 'The job exceeded the maximum time limit for jobs'
      - 'Timeout \(\d+ minutes\) reached\. Terminating'
      - 'Job was active longer than specified deadline'
      - 'PBS: job killed: walltime \d+ exceeded limit'
      - 'TERM_RUNLIMIT'
      - 'timeout: sending signal \w+ to command'
      - '^Timed out!|^Alarm clock$'
      - 'Terminated: Job exceeded (?:its )?time ?limit'
      - 'Job attempt duration exceeded timeout'
      - 'The user-provided time limit for job execution has been reached'
      - 'APPLICATION TIMED OUT'
      - 'Final attempt failed\. Timeout of \d+ms hit'
      - 'Process exceeded running time limit'
      - 'job\.exception .*type=timeout'
      - 'CPU time limit exceeded'
      - 'Copr timeout => sending INT'
    category: timeout
    kind: unclear
    precedence: 40
    summary: The job reached its time limit.
    fix: Raise the limit if the job was still making progress; otherwise find where it stopped.
    matches: 'Build timed out (after 120 minutes). Marking the build as aborted.'

  - id: ci-silence
    pattern:
      - 'No output has been received in the last \S+'
      - 'Too long with no output \(exceeded'
      - 'command timed out: \d+ seconds without output'
    category: timeout
    kind: hang
    precedence: 46
    summary: The job printed nothing for so long that it was stopped.
    fix: See what it did last; if that step is only slow, make it print progress.
    matches: 'No output has been received in the last 10m0s, this potentially indicates a stalled build'

  - id: timeout-status
    pattern:
      - '(?:exit (?:code|status)|exited with(?: code)?):? ''?124\b'
      - '\*\*\* \[.*\] Error 124'
    role: consequence
    category: timeout
    kind: unclear
    precedence: 35
    summary: A command ended with status 124, which is how `timeout` reports its limit.
    fix: Raise the limit if the command was still making progress.
    matches: '##[error]Process completed with exit code 124.'

  - id: ci-aborted
    pattern:
      - 'The operation was canceled'
      - 'FlowInterruptedException'
      - 'Sending interrupt signal to process'
      - '^Aborted by '
      - 'The job was canceled because'
      - 'Canceling since a higher priority waiting request'
      - '(?:exit (?:code|status)|exited with(?: code)?):? ''?143\b'
      - '^Terminated$'
      - '\*\*\* \[.*\] (?:Terminated|Interrupt|Hangup)'
      - '^(?:!+ |Detected )?KeyboardInterrupt'
      - '^!+ (?:_pytest\.outcomes\.Exit: |Interrupted: (?!\d+ error))'
      - '##\[error\]A task was canceled'
    role: consequence
    precedence: 51
    matches:
      - '##[error]The operation was canceled.'
      - 'script returned exit code 143'

  - id: ci-exit
    pattern:
      - 'Process completed with exit code \d+'
      - 'ERROR: Job failed'
      - 'script returned exit code -?\d+'
      - 'marked build as failure'
      - '^Finished: (?:FAILURE|ABORTED|UNSTABLE|NOT_BUILT)'
      - 'Failed in branch '
      - '##\[error\].*(?:exited with code|fail(?:ed)? with exit code) ''?\d+'
      - 'The command ".*(?:failed and )?exited with [1-9]\d*'
      - 'Done\. Your build exited with [1-9]'
      - 'Your build has been stopped'
      - 'The build has been terminated'
      - 'The command exited with status \d+'
      - 'user command error: exit status \d+'
      - 'Exited with code (?:exit status )?[1-9]'
      - 'command terminated with exit code \d+'
    role: exit
    precedence: 27
    matches: 'The command "make check" exited with 2.'
    misses: 'The command "make check" exited with 0.'

  - id: ci-noise
    pattern:
      - 'Terminate orphan process|^Cleaning up orphan processes'
      - 'skipped due to earlier failure'
      - 'WARNING: .*: no matching files'
      - 'ERROR: No files to upload'
      - 'Failed to (?:extract cache|save: |restore: )'
      - 'No test report files were found'
      - 'travis_(?:time|fold):(?:start|end)'
    role: harmless
    precedence: 30
    matches: 'Stage "Deploy" skipped due to earlier failure(s)'

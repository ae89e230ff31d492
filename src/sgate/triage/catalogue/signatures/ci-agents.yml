# Jenkins, GitHub Actions, GitLab, Azure Pipelines, Travis, Buildkite and CircleCI.
signatures:
  - id: agent-lost
    pattern:
      - 'java\.nio\.channels\.ClosedChannelException'
      - 'hudson\.remoting\.(?:ChannelClosed|RequestAborted)Exception'
      - 'Unexpected termination of the channel'
      - '\b(?:AgentOfflineException|RemovedNodeListener|RemovedNodeCause)\b'
      - 'seems to be removed or offline'
      - 'lost communication with the server'
      - 'We stopped hearing from agent'
      - 'Exited with status -1 \(agent lost\)'
      - '(?:Agent|Slave) went offline during the build'
      - 'Agent was removed'
      - 'ERROR: Connection was broken: '
      - 'Remote call on .* failed'
      - 'was marked offline: '
      - 'Cannot connect to the Docker daemon at tcp://(?!docker:|localhost)'
      - 'The hosted runner encountered an error while running your job'
      - '\bjava\.io\.IOException: Backing channel ''.*'' is disconnected'
      - 'Lost contact with the agent'
      - 'The remote provider was unable to process'
      - 'The agent did not connect within the allot'
      - 'Received request to deprovision'
      - 'hudson\.remoting\.Channel\$OrderlyShutdown'
    category: infra
    kind: agent
    precedence: 74
    severity: transient
    scope: tooling
    summary: The CI server lost its agent.
    fix: Retry; if it recurs, check the agent's network, memory and service log.
    matches: 'The self-hosted runner: gpu-4 lost communication with the server.'

  - id: agent-workspace
    pattern:
      - 'Cannot delete workspace: '
      - 'Failed to (?:clean the workspace|mkdirs: )'
      - 'File was unable to be removed'
    category: node
    kind: workspace
    precedence: 70
    scope: tooling
    summary: The agent could not clean or create its workspace.
    fix: Retry on another agent; remove what earlier jobs left on this one.
    matches: 'ERROR: [WS-CLEANUP] Cannot delete workspace: Unable to delete ''/ws/app/out''.'

  - id: agent-silent
    pattern:
      - 'Cannot contact \S+: '
      - 'wrapper script does not seem to be touching the log file'
      - 'process apparently never started in'
      - 'ERROR: Job failed \(system failure\)'
      - 'ERROR: (?:Preparation failed|Uploading artifacts .*\b5\d\d\b|Downloading artifacts .*\b5\d\d\b)'
      - 'An error occurred while (?:generating the build script|attempting to start your job)'
      - '^Waiting to resume part of .* is offline'
    role: consequence
    category: infra
    kind: agent
    precedence: 45
    severity: transient
    scope: tooling
    summary: The CI system could not run or follow the job.
    fix: Retry; if it recurs, tell the owner of the agent.
    matches: 'ERROR: Job failed (system failure): aborted: terminated'

  # What a runner and its hooks say once the job is lost.
  - id: runner-aftermath
    pattern:
      - '\[runner-container-hooks\] '
      - 'Cannot read properties of \w+ \(reading ''jobPod''\)'
      - 'Executing the custom container implementation failed'
      - 'Please contact your self.hosted runner administrator'
      - '[Ff]ailed to run script step:'
      - 'Step script exited with code [1-9]'
      - 'Error: Error: command terminated with non-zero exit code'
    role: exit
    precedence: 56
    matches: 'TypeError: Cannot read properties of null (reading ''jobPod'')'

  - id: ci-service-failed
    pattern:
      - 'Failed to (?:Create|Finalize|List)Artifacts?: .*(?:ETIMEDOUT|ECONNRESET|Request timeout|\b5\d\d\b)'
      - 'Failed to resolve action download info\. Error: (?:Service Unavailable|Internal Server Error|Bad Gateway)'
      - 'GitHub Actions has encountered an internal error'
      - 'error dialing backend'
      - 'etcdserver: (?:request timed out|leader changed)'
      - 'The connection to the server (?!localhost|127\.)\S+ was refused'
      - 'Unable to connect to the server: .*(?:i/o timeout|TLS handshake timeout|no route to host)'
    category: infra
    kind: ci-service
    precedence: 73
    severity: transient
    scope: tooling
    summary: A service of the CI system failed.
    fix: Retry after a pause.
    matches: '##[error]Failed to CreateArtifact: Unable to make request: ETIMEDOUT'

  - id: waiting-for-agent
    pattern:
      - 'Waiting for next available executor'
      - 'All nodes of label \S+ are offline'
      - 'Still waiting to schedule task'
      - 'Waiting for a runner to pick up this job'
      - 'all potential agents are running other requests'
      - '^[‘''].*[’''] is offline$'
      - '\] is locked by .*waiting'
    role: consequence
    category: capacity
    kind: queue-wait
    precedence: 44
    severity: transient
    scope: tooling
    summary: The job waited for an agent.
    fix: Retry later, or add agents with this label.
    matches: 'Waiting for next available executor on ''gpu'''

  - id: agent-found
    pattern:
      - '^Running on \S+ in /'
      - '^Job is about to start running on'
      - '^Current runner version: '
      - '^Lock acquired on \['
    role: recovery
    category: capacity
    matches: 'Running on gpu-4 in /var/jenkins/ws/app'

  - id: agent-back
    pattern:
      - '^Agent \S+ is back online'
      - '^Ready to run at '
    role: recovery
    category: infra
    matches: 'Agent gpu-4 is back online'

  - id: pipeline-invalid
    pattern:
      - 'WorkflowScript: \d+: '
      - 'No such DSL method '''
      - 'groovy\.lang\.MissingPropertyException: No such property: \w+ for class: (?:groovy\.lang\.Binding|WorkflowScript)'
      - 'Scripts not permitted to use '
      - 'Could not find credentials (?:entry )?(?:with ID|matching)'
      - 'There are no nodes with the label'
      - 'No agent found in pool \S+ which satisfies'
      - 'Unable to resolve action '
      - 'Can''t find ''action\.yml'''
      - 'The workflow is not valid'
      - 'Artifact not found for name'
      - 'has been automatically failed because it uses a deprecated version of'
      - 'The version ''.*'' with architecture ''.*'' was not found'
      - 'The job exceeded the maximum log length'
      - 'Job failed: prepare environment: exit (?:code|status) \d+'
      - 'job was not started because recent account payments have failed'
      - 'No hosted parallelism has been purchased'
      - 'Required context class \S+ is missing'
      - 'image is not present on list of allowed images'
      - '##\[error\](?:No files were found with the provided path|Some specified paths were not resolved|Dependencies lock file is not found)'
      - '^ERROR: .*Configuration error\?$'
    category: config
    kind: pipeline
    precedence: 72
    scope: tooling
    matches: 'java.lang.NoSuchMethodError: No such DSL method ''slurmRun'' found among steps'

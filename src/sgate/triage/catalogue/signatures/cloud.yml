# Clouds and Kubernetes: machines that are not to be had, or are taken away.
signatures:
  - id: cloud-capacity
    pattern:
      - '\b(?:Insufficient|Limited)(?:Instance|Host|ReservedInstance)?Capacity\b'
      - '\b(?:Vcpu|Instance)LimitExceeded\b'
      - 'MaxSpotInstanceCountExceeded|SpotMaxPriceTooLow|UnfulfillableCapacity|ReservationCapacityExceeded'
      - 'ZONE_RESOURCE_POOL_EXHAUSTED'
      - 'does not have enough resources available to fulfill the request'
      - '\b(?:SkuNotAvailable|ZonalAllocationFailed|OverconstrainedAllocationRequest)\b'
      - 'We currently do not have sufficient \S+ capacity'
      - 'Quota ''\w+'' exceeded\. +Limit:'
      - 'There is no (?:more|Spot) capacity'
      - '(?i)\bInsufficient capacity\b'
      - '\bAllocationFailed\b'
      - 'An error occurred \(ResourceLimitExceeded\)'
      - '\bcapacity-(?:not-available|oversubscribed)\b'
      - 'results in exceeding approved .* quota'
      - 'ResourcesUnavailableError: Failed to provision'
    category: capacity
    kind: cloud
    precedence: 96
    severity: transient
    scope: tooling
    summary: The cloud provider had no machine to give.
    fix: Retry later, or allow more instance types or zones.
    matches: 'update_node: node gpu-dy-3 reason set to: (Code:InsufficientInstanceCapacity)Failure when resuming nodes'

  - id: agent-reclaimed
    pattern:
      - 'The runner has received a shutdown signal'
      - '(?i)spot instance (?:interruption|termination) notice'
      - '\b(?:Server\.SpotInstanceTermination|instance-terminated-no-capacity|compute\.instances\.preempted)\b'
      - '\b(?:PreemptionByScheduler|EvictionByEvictionAPI|DeletionByTaintManager)\b'
      - 'Preempted (?:by (?:a )?pod|in order to admit critical pod)'
      - 'Pod was terminated in response to imminent node shutdown'
      - 'sent because the agent was stopped'
      - 'Host EC2 \(instance \S+\) terminated'
      - 'Your Spot Task was interrupted'
      - 'Pod just failed \(Reason: (?:Preempt|Shutdown|NodeShutdown|Terminated)'
      - '(?i)\b(?:instance|VM|node|pod|runner) (?:\S+ )?(?:was|has been) preempted'
      - '(?i)\bspot (?:instance|VM|node) (?:\S+ )?(?:was|has been) (?:evicted|terminated|interrupted|reclaimed)'
      - 'Job failed \(system failure\).*(?:node no longer exists|is disrupted: )'
    category: capacity
    kind: preempted
    precedence: 84
    severity: transient
    scope: tooling
    summary: The machine was taken away while the job ran.
    fix: Retry, or use machines that are not reclaimed.
    matches: '##[error]The runner has received a shutdown signal.'

  - id: no-agent-free
    pattern:
      - '\b0/\d+ nodes are available: '
      - 'was not acquired by Runner of type'
      - 'exceeded the maximum execution time while awaiting a runner'
      - 'is forbidden: exceeded quota'
      - 'There has been a timeout failure or the job got stuck'
      - 'Pod was rejected: .*Node didn''t have enough resource'
      - '\bOutOf(?:cpu|pods|nvidia\.com/gpu)\b'
      - 'This job is stuck because'
      - 'pod didn''t trigger scale-up'
    category: capacity
    kind: queue-wait
    precedence: 72
    severity: transient
    scope: tooling
    summary: No machine had room for the job.
    fix: Retry later, or ask for less.
    matches: 'Unschedulable: "0/12 nodes are available: 12 Insufficient nvidia.com/gpu."'

  - id: kubelet-rejected
    pattern:
      - 'Allocate failed due to (?:no healthy devices|device plugin|requested number of devices unavailable)'
      - 'node had condition: \[\w+Pressure\]'
    category: node
    kind: kubelet
    precedence: 76
    scope: tooling
    summary: The Kubernetes node is unfit to run the pod.
    fix: Retry on another node; `kubectl describe node` gives the admin the reason.
    matches: 'Pod was rejected: Allocate failed due to no healthy devices present'

  - id: pod-did-not-start
    pattern:
      - 'Failed to create pod sandbox'
      - 'MountVolume\.\w+ failed for volume'
    role: consequence
    category: infra
    kind: kubernetes
    precedence: 54
    severity: transient
    scope: tooling
    summary: Kubernetes could not start the job's pod.
    fix: Retry; if it recurs, read the pod's events.
    matches: 'Failed to create pod sandbox: rpc error: code = Unknown'

  - id: runner-pod-failed
    pattern: '[Pp]od failed to come online'
    unless: 'ImagePull|ErrImage|InvalidImageName|CreateContainerConfigError'
    category: infra
    kind: kubernetes
    precedence: 70
    severity: transient
    scope: tooling
    summary: Kubernetes could not start the job's pod.
    fix: Retry; if it recurs, read the pod's events.
    experiment: Run it again; if the pod fails in the same way, its image or its requests are wrong.
    matches: 'Error: Pod failed to come online with error: Pod ci-12 is unhealthy with phase status Failed'

# The registries that images are pulled from, by any runtime.
signatures:
  - id: registry-rate-limit
    pattern:
      - '(?i)toomanyrequests: '
      - 'You have reached your (?:unauthenticated )?pull rate limit'
    category: infra
    kind: rate-limit
    precedence: 79
    severity: transient
    scope: tooling
    summary: The registry is limiting the rate of pulls.
    fix: Retry later; log in to the registry, or use a mirror.
    matches: 'Error response from daemon: toomanyrequests: You have reached your pull rate limit.'

  - id: image-not-found
    pattern:
      - '(?i)manifest.unknown'
      - 'manifest for \S+ not found'
      - 'no matching manifest for \S+ in the manifest list'
      - 'no (?:match for platform in manifest|image found in (?:manifest list|image index) for architecture)'
      - 'failed to resolve (?:source metadata for|reference) \S+ (?:\S+ )?not found'
      - 'invalid reference format'
      - '\[ERROR\] Invalid image reference'
      - '\[ERROR\] URL \S+ returned error code: 404'
      - 'FATAL: .*could not open image .*no such file or directory'
      - 'FATAL: .*the image''s architecture \(\w+\) could not run on the host''s'
      - 'Error: No such image: '
      - '(?i)name.unknown: '
      - 'failed to solve: \S+ .*: not found$'
      - 'pyxis: +\[ERROR\] (?:No such file or directory|Invalid image format)'
    category: config
    kind: image
    precedence: 78
    scope: tooling
    summary: The image does not exist under this name, tag or architecture.
    fix: Correct the image's name and tag, or push it first.
    matches: 'Error response from daemon: manifest for registry.example.org/base:9.9 not found: manifest unknown'

  - id: registry-denied
    pattern:
      - 'requested access to the resource is denied'
      - 'pull access denied'
      - '(?i)unauthorized: (?:authentication required|incorrect username or password|access to the requested resource|HTTP Basic)'
      - 'no basic auth credentials'
      - 'denied: (?:access forbidden|Your authorization token has expired|permission_denied)'
      - '\[ERROR\] URL \S+ returned error code: 40[13]'
      - '(?:Error response from daemon|reading manifest|failed to authorize|initializing source).*(?:\bunauthorized\b|\bdenied\b|40[13] (?:Unauthorized|Forbidden))'
      - 'Cannot perform an interactive login from a non TTY device'
      - '^denied: .*is not authorized to perform'
    unless: '(?i)permission denied'
    category: config
    kind: credentials
    precedence: 78
    scope: tooling
    summary: 'The registry refused the pull: the name is wrong, or the login lacks access.'
    fix: Check the image's name, and renew the registry login.
    matches: 'Error response from daemon: pull access denied for team/base, repository does not exist or may require ''docker login'''

  - id: registry-failed
    pattern:
      - 'received unexpected HTTP status: 5\d\d'
      - '\[ERROR\] URL \S+ returned error code: (?:5\d\d|429)'
      - '(?:Error response from daemon|error pulling image|failed to (?:copy|do request|fetch \w+ token)|pinging container registry|[Ww]hile making image|reading blob|writing blob).*(?:TLS handshake timeout|i/o timeout|Client\.Timeout|connection reset by peer|unexpected EOF|net/http: request canceled|stream error|\b50[0234] [A-Z])'
      - 'pyxis: +curl: \((?:6|7|18|28|35|52|56|92)\)'
      - '(?:Error response from daemon: (?:Get|Head) "?https://|failed to do request|pinging container registry).*(?:dial tcp|context deadline exceeded|\bEOF\b|Service Unavailable|Bad Gateway)'
      - 'failed to register layer: .*unexpected EOF'
      - 'filesystem layer verification failed for digest'
      - 'blob upload unknown|error pulling image configuration: unknown blob'
    category: infra
    kind: registry
    precedence: 77
    severity: transient
    scope: tooling
    summary: The registry, or the network to it, failed during the pull.
    fix: Retry after a pause.
    matches: 'Error response from daemon: Get "https://registry.example.org/v2/": net/http: TLS handshake timeout'

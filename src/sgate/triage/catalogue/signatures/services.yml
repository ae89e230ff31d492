# Model hubs, cloud services and licence servers.
signatures:
  - id: model-not-found
    pattern:
      - '\b(?:GatedRepoError|RepositoryNotFoundError|RevisionNotFoundError|HFValidationError)\b'
      - '(?:Cannot|trying to) access (?:a )?gated repo'
      - 'is not a local folder and is not a valid model identifier'
      - 'outgoing traffic has been disabled'
      - 'Invalid (?:user token|credentials in Authorization header)'
    category: config
    kind: model
    precedence: 76
    summary: The model does not exist under this name, or the job may not fetch it.
    fix: Check the model's name and revision, and the job's token.
    matches: 'huggingface_hub.errors.GatedRepoError: 401 Client Error.'

  # These name the hub's own client or host, so they count inside a test too.
  - id: model-hub-failed
    pattern:
      - 'HfHubHTTPError: .{0,20}\b(?:5\d\d|429)\b'
      - 'HTTPSConnectionPool\(host=''[\w.-]*(?:huggingface|hf)\.co''.*(?:timed out|Max retries exceeded)'
      - 'Consistency check failed: file should be of size'
      - 'Data processing error: CAS service .*(?:\b5\d\d\b|\b429\b|timed out|error sending request)'
    unless: 'thrown while requesting'
    category: infra
    kind: model-hub
    precedence: 75
    severity: transient
    summary: The model hub failed or is limiting requests.
    fix: Retry after a pause; keep the models that tests need in a local cache.
    matches: 'E   huggingface_hub.errors.HfHubHTTPError: 504 Server Error: Gateway Time-out for url: https://hub.example.org/api/models'
    misses: 'huggingface_hub.errors.HfHubHTTPError: 403 Forbidden'

  - id: model-hub-retrying
    pattern: 'thrown while requesting (?:HEAD|GET) '
    role: consequence
    category: infra
    kind: model-hub
    precedence: 77
    severity: transient
    scope: tooling
    summary: Requests to the model hub kept failing.
    fix: Retry after a pause; keep the models that tests need in a local cache.
    matches: 'HTTP Error 504 thrown while requesting HEAD https://hub.example.org/org/model/resolve/main/config.json'

  - id: cloud-credentials
    pattern:
      - 'Unable to locate credentials'
      - 'An error occurred \((?:40[13]|AccessDenied|ExpiredToken|InvalidAccessKeyId|InvalidClientTokenId|NoSuchBucket)\w*\)'
      - '\bDefaultCredentialsError\b'
      - 'api_key not configured'
      - 'Input required and not supplied: '
      - 'Resource not accessible by integration'
      - 'UsageError: No API key configured'
      - 'openai\.(?:error\.)?(?:AuthenticationError|OpenAIError: The api_key)'
      - 'Error: (?:Bad credentials|Username and password required)'
      - 'RateLimitError: .*(?:insufficient_quota|exceeded your current quota)'
    category: config
    kind: credentials
    precedence: 72
    scope: tooling
    summary: The job lacks a valid credential or input.
    fix: Give the job the secret, or renew it.
    matches: 'botocore.exceptions.NoCredentialsError: Unable to locate credentials'

  - id: cloud-service-failed
    pattern:
      - 'An error occurred \((?:SlowDown|ServiceUnavailable|InternalError|RequestTimeout|RequestLimitExceeded|Throttling\w*|50\d)\)'
      - '(?:Could not connect to the|(?:Connect|Read) timeout on) endpoint URL: "https://'
      - 'wandb\.errors\.(?:errors\.)?CommError: .*(?:timed out|timeout|\b5\d\d\b)'
      - 'sccache: error: Server startup failed: .*(?:\(temporary\)|http request|dns error)'
      - '(?i:remote (?:cache|execution)).*StatusRuntimeException: UNAVAILABLE'
      - 'sccache: error: Timed out waiting for server startup'
      - '^(?:openai|anthropic)\.(?:error\.)?RateLimitError: (?!.*(?:quota|billing|too large))'
    category: infra
    kind: service
    precedence: 73
    severity: transient
    scope: tooling
    summary: A cloud service or remote cache failed, or is limiting requests.
    fix: Retry after a pause.
    matches: 'upload failed: An error occurred (SlowDown) when calling the PutObject operation: Please reduce your request rate.'

  - id: licence-server-down
    pattern:
      - 'Cannot connect to license server'
      - 'License server machine is down or not responding'
      - 'License Manager Error -(?:15|96|97)\b'
    category: infra
    kind: licence-server
    precedence: 74
    severity: transient
    scope: tooling
    summary: The licence server did not answer.
    fix: Retry; if it lasts, tell the owner of the licence server.
    matches: 'License checkout failed: Cannot connect to license server system.'

  - id: licences-in-use
    pattern:
      - 'Licensed number of users already reached'
      - 'License Manager Error -4\b|Maximum number of users for \S+ reached'
    category: capacity
    kind: licences
    precedence: 74
    severity: transient
    scope: tooling
    summary: All licences are in use.
    fix: Retry later, or let Slurm count them with `--licenses`.
    matches: 'FlexNet: Licensed number of users already reached.'

# Downloads, by any client.
# A missing or forbidden address is the pipeline's fault; only a failing server or link is infra.
signatures:
  - id: dns-failure
    pattern:
      - 'Temporary failure (?:in name resolution|resolving)'
      - '(?:Could not|Couldn''t|[Uu]nable to) resolve (?:host|proxy)'
      - 'Name or service not known'
      - 'nodename nor servname provided'
      - 'getaddrinfo (?:EAI_AGAIN|ENOTFOUND)'
      - 'dial tcp: lookup \S+.*(?:no such host|i/o timeout|server misbehaving)'
      - 'java\.net\.UnknownHostException'
    category: infra
    kind: dns
    precedence: 74
    severity: transient
    scope: transport
    summary: A host name could not be resolved.
    fix: Retry; compute nodes may need a proxy.
    experiment: Look the name up from another machine; if that fails too, the name is wrong.
    matches: 'curl: (6) Could not resolve host: downloads.example.org'

  - id: connection-failed
    pattern:
      - '[Cc]onnection (?:timed out|refused|reset by peer)'
      - 'Operation timed out'
      - '[Nn]etwork is unreachable'
      - '[Nn]o route to host'
      - 'Failed to connect to \S+ port \d+'
      - '\b(?:ECONNRESET|ETIMEDOUT|ECONNREFUSED|ESOCKETTIMEDOUT|ENETUNREACH)\b'
      - 'socket hang up'
      - '(?:TLS handshake|i/o) timeout'
      - 'Client\.Timeout exceeded while awaiting headers'
      - '(?:Read|[Cc]onnect|read operation) timed out'
      - 'Remote end closed connection without response'
      - 'IncompleteRead\(\d+ bytes read'
      - '(?:Net::(?:Open|Read)Timeout|java\.net\.SocketException: Connection reset)'
      - 'EOF occurred in violation of protocol'
      - 'Unable to establish SSL connection'
      - 'Cannot connect to proxy'
      - 'Connection to \S+ timed out\. \(connect timeout'
      - 'Connection broken: '
      - 'Failure when receiving data from the peer'
      - 'unexpected eof while reading'
      - 'error sending request for url'
      - 'Connection closed (?:before full header was received|prematurely)'
      - 'retrieval incomplete: got only'
      - 'status_string: "(?:Timeout was reached|Couldn''t (?:connect|resolve)|SSL connect error|Transferred a partial file)'
      - '(?:urlopen error|socket\.timeout:) timed out'
      - 'DECRYPTION_FAILED_OR_BAD_RECORD_MAC'
      - 'Remote host (?:terminated the handshake|closed connection during handshake)'
      - 'Response payload is not completed'
      - 'stream error: stream ID \d+'
      - 'Proxy tunneling failed'
      - 'HttpClient\.Timeout of \d+ seconds elapsing'
      - 'Premature end of Content-Length'
      - 'Downloading from \S+ failed: timeout'
      - '^\s*Timeout was reached'
      - 'Could not create connection to \S+:\d+'
    unless: 'localhost|127\.0\.0\.1|0\.0\.0\.0|\[::1?\]'
    category: infra
    kind: network
    precedence: 72
    severity: transient
    scope: transport
    summary: The connection to a remote service failed.
    fix: Retry; compute nodes may need a proxy.
    experiment: Run it again later; if it fails in the same way, the address is wrong or this node has no route to it.
    matches: 'Connecting to downloads.example.org (192.0.2.8):443... failed: Connection timed out.'
    misses: 'Failed to connect to localhost port 8000: Connection refused'

  - id: transfer-broke-off
    pattern:
      - '^requests\.exceptions\.ChunkedEncodingError: .*Connection broken'
      - '^ConnectionError: Couldn''t reach (?:''\S+'' on the Hub|https://)'
    # A stream without a length is seldom a file: a server that crashes while it answers ends it so.
    unless: 'OfflineMode|\(error 4(?!29|08)\d\d\)|InvalidChunkLength'
    category: infra
    kind: network
    precedence: 72
    severity: transient
    scope: tooling
    summary: The connection to a remote service failed.
    fix: Retry; compute nodes may need a proxy.
    experiment: Run it again later; if it fails in the same way, this node has no route to the service.
    matches: 'ConnectionError: Couldn''t reach ''rows'' on the Hub (ConnectionError)'

  - id: curl-transfer-failed
    pattern: '\bcurl: \((?:5|7|16|18|28|35|52|55|56|92)\) '
    unless: 'localhost|127\.0\.0\.1|0\.0\.0\.0|\[::1?\]'
    category: infra
    kind: network
    precedence: 73
    severity: transient
    scope: transport
    summary: A download broke off.
    fix: Retry; give curl `--retry 5 --retry-all-errors`.
    matches: 'curl: (18) transfer closed with 40211 bytes remaining to read'

  - id: http-server-error
    pattern:
      - '\b5\d\d Server Error'
      - '(?:returned error(?: code)?:|HTTP [Ee]rror|HTTP status:?|[Ss]tatus code:?|HTTP response:) 5\d\d\b'
      - 'too many 5\d\d error responses'
      - 'Server error ''5\d\d '
      - '\b50[0234]:? +\(?(?:Internal Server Error|Bad Gateway|Service (?:Temporarily )?Unavailable|Gateway Time-?[Oo]ut)'
      - '(?i)(?:failed with|unexpected) (?:HTTP )?(?:status|response)(?: code)?:? 5\d\d\b'
      - 'HTTP status server error \(5\d\d'
    unless: 'localhost|127\.0\.0\.1|0\.0\.0\.0|"(?:GET|POST|PUT|DELETE) /'
    category: infra
    kind: service
    precedence: 73
    severity: transient
    scope: transport
    summary: A remote service answered with a server error.
    fix: Retry after a pause.
    matches: 'urllib.error.HTTPError: HTTP Error 502: Bad Gateway'
    misses: 'INFO: 192.0.2.8:4410 - "POST /v1/embed HTTP/1.1" 500 Internal Server Error'

  - id: http-rate-limit
    pattern:
      - '\b429:? (?:Client Error: )?\(?Too Many Requests'
      - '(?:returned error(?: code)?:|HTTP [Ee]rror|HTTP status:?|[Ss]tatus code:?) 429\b'
      - 'API rate limit exceeded'
      - '403:? (?:Client Error: )?rate limit exceeded'
    unless: 'localhost|127\.0\.0\.1|"(?:GET|POST|PUT|DELETE) /'
    category: infra
    kind: rate-limit
    precedence: 75
    severity: transient
    scope: transport
    summary: A remote service is limiting the rate of requests.
    fix: Retry after a pause; log in, or keep a local copy.
    matches: 'requests.exceptions.HTTPError: 429 Client Error: Too Many Requests for url: https://hub.example.org/api/models'

  - id: http-not-found
    pattern:
      - '\b404:? +(?:Client Error: )?\(?Not Found'
      - '(?:returned error(?: code)?:|HTTP [Ee]rror) (?:404|410)\b'
    unless: 'localhost|127\.0\.0\.1|"(?:GET|POST|PUT|DELETE|HEAD) /'
    category: config
    kind: not-found
    precedence: 74
    scope: transport
    summary: The address that the job downloads from does not exist.
    matches: 'curl: (22) The requested URL returned error: 404'

  - id: http-denied
    pattern:
      - '\b40[13]:? +(?:Client Error: )?\(?(?:Unauthorized|Forbidden)'
      - '(?:returned error(?: code)?:|HTTP [Ee]rror) 40[137]\b'
    unless: 'localhost|127\.0\.0\.1|"(?:GET|POST|PUT|DELETE|HEAD) /'
    category: config
    kind: credentials
    precedence: 74
    scope: transport
    summary: A remote service refused the job's credentials.
    fix: Check the address, and renew the token or grant it access.
    matches: 'ERROR 403: Forbidden.'

  - id: certificate-untrusted
    pattern:
      - 'certificate verify failed'
      - 'SSL certificate problem'
      - 'x509: certificate (?:signed by unknown authority|is valid for)'
      - 'PKIX path building failed'
      - 'server certificate verification failed'
      - 'no (?:alternative )?certificate subject (?:alternative )?name matches'
    category: config
    kind: certificate
    precedence: 75
    scope: tooling
    summary: The server's certificate is not trusted here.
    fix: Install the issuer's certificate in the job's image.
    matches: 'curl: (60) SSL certificate problem: unable to get local issuer certificate'

  - id: certificate-expired
    pattern: 'certificate has expired'
    category: infra
    kind: certificate
    precedence: 76
    scope: transport
    summary: The server's certificate has expired.
    fix: Tell the service's owner; check this node's clock too.
    matches: 'curl: (60) SSL certificate problem: certificate has expired'

  - id: peer-closed
    pattern:
      - '\b(?:ConnectionRefusedError|ConnectionResetError|BrokenPipeError|RemoteDisconnected|APIConnectionError|ClientConnectorError|ServerDisconnectedError)\b'
      - '(?:NewConnectionError|MaxRetryError|exceptions\.ConnectionError|http(?:x|core)\.(?:Connect|RemoteProtocol)Error)'
      - 'urlopen error \[Errno 111\]'
      - '\bcurl: \((?:7|52|56)\) '
      - 'rsync: connection unexpectedly closed'
    role: consequence
    category: unknown
    kind: connection
    precedence: 53
    summary: A connection was refused or closed.
    fix: Look for why the process at the other end stopped or never started.
    matches: 'ConnectionRefusedError: [Errno 111] Connection refused'

  - id: connection-trouble
    pattern:
      - '[Cc]onnection (?:refused|reset by peer|timed out)'
      - 'Broken pipe'
    role: consequence
    category: unknown
    kind: connection
    precedence: 22
    matches: 'probe: connect: connection refused'

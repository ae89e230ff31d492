# Package managers that could not fetch what exists.
signatures:
  - id: package-server-failed
    pattern:
      - 'CondaHTTPError: HTTP (?:000|5\d\d|429)'
      - 'Download error \((?:6|7|18|28|35|52|56)\)'
      - 'Mirror sync in progress\?'
      - 'Hash Sum mismatch'
      - '(?:E: Failed to fetch|^Err:\d+) .*(?:Could not connect|Unable to connect|Connection (?:failed|timed out)|Temporary failure|Could not resolve| 5\d\d +[A-Z])'
      - 'Curl error \((?:6|7|18|28|35|52|56)\)'
      - 'npm (?:ERR!|error) (?:code (?:ECONNRESET|ETIMEDOUT|EAI_AGAIN|ENOTFOUND|ERR_SOCKET_TIMEOUT|E5\d\d|E429)|network )'
      - 'pip\._vendor\.urllib3\.exceptions\.(?:ReadTimeout|Protocol)Error'
      - 'Could not install packages due to an (?:OS|Environment)Error: .*(?:ConnectionPool|Connection broken)'
      - 'Could not transfer artifact .*(?:timed out|Connection reset|\b5\d\d\b|Unknown host|Temporary failure)'
      - 'Could not (?:GET|HEAD) ''.*status code (?:5\d\d|429)'
      - 'Gem::RemoteFetcher::(?:UnknownHost|Fetch)Error.*(?:timed out|too many|\b5\d\d\b|no such name)'
      - 'keyserver receive failed'
      - '^\s*\[(?:6|7|16|18|28|35|52|55|56|92)\] (?:Could ?n|Failure when|Timeout was|SSL connect|Error in the HTTP2|Stream error|Transferred a partial|Server returned nothing)'
      - 'go: .*(?:proxy|sum)\.\S+.*(?:stream error|i/o timeout|connection reset|\b50[0234] [A-Z])'
      - 'Downloaded bytes did not match Content-Length'
      - 'error An unexpected error occurred: "https://.*(?:ETIMEDOUT|ESOCKETTIMEDOUT|ECONNRESET|Request failed \\"5\d\d)'
      - 'incomplete-download|Download failed because not enough bytes were received'
    unless: '^W: '
    category: infra
    kind: package-index
    precedence: 76
    severity: transient
    scope: tooling
    summary: The package server, or the network to it, failed.
    fix: Retry after a pause; a local mirror or cache makes this rare.
    matches:
      - 'E: Failed to fetch http://apt.example.org/pool/main/c/cmake.deb  503  Service Unavailable'
      - 'npm ERR! code ECONNRESET'

  # pip reports an index that it cannot reach as a package that does not exist.
  - id: pip-index-unreachable
    pattern: 'Retrying \(Retry\(total=0,.*after connection broken by'
    unless: 'CERTIFICATE_VERIFY_FAILED'
    near: 'Could not find a version that satisfies|No matching distribution found|Could not install packages'
    category: infra
    kind: package-index
    precedence: 77
    severity: transient
    scope: tooling
    summary: pip could not reach the package index.
    fix: Retry; compute nodes may need a proxy or a mirror.
    matches:
      - |-
        WARNING: Retrying (Retry(total=0, connect=None)) after connection broken by 'NewConnectionError': /simple/numpy/
        ERROR: No matching distribution found for numpy
    misses:
      - |-
        WARNING: Retrying (Retry(total=0, connect=None)) after connection broken by 'NewConnectionError': /simple/numpy/
        Successfully installed numpy-2.1.0

  # These do not say why, so the client's own error, if there is one, comes first.
  - id: download-failed
    pattern:
      - 'FetchError: All fetchers failed'
      - 'Couldn''t find file \S+ anywhere, and downloading it didn''t work either'
      - '(?:Failed to download metadata for repo|Cannot find a valid baseurl for repo|No more mirrors to try|Could not retrieve mirrorlist)'
      - 'E: (?:Some index files failed to download|Unable to fetch some archives)'
      - 'We couldn''t connect to ''\S+'' to load'
      - '\bLocalEntryNotFoundError\b'
      - 'Could not fetch specs from'
    role: consequence
    category: infra
    kind: download
    precedence: 58
    severity: transient
    scope: tooling
    summary: A download failed.
    fix: Retry; if it fails again, check that the address still exists.
    matches: '==> Error: FetchError: All fetchers failed for spack-stage-zlib-1.3'

  - id: download-failed-somehow
    pattern:
      - '(?i)\b(?:failed|unable) to (?:download|fetch) (?!config)'
      - '(?i)\bdownload(?: of \S+)? failed'
    unless: '(?i)\b40[134]\b|not found|denied|unauthorized|forbidden|checksum'
    role: consequence
    category: infra
    kind: download
    precedence: 40
    severity: transient
    scope: transport
    summary: A download failed.
    fix: Retry; if it fails again, check that the address still exists.
    matches: 'Error: Failed to download resource "coreutils"'
    misses: 'Failed to fetch http://apt.example.org/cmake.deb  404  Not Found'

  - id: fetch-done
    pattern:
      - '==> (?:\S+ Executing phase|No patches needed|Using cached archive)'
      - '^== unpacking\.\.\.'
      - 'Loading checkpoint shards: 100%'
    role: recovery
    matches: '==> zlib: Executing phase: ''build'''

  # dnf tries the next mirror and cargo tries again. Both say so when they give up.
  - id: mirror-passed-over
    pattern:
      - '^>>> (?:Curl error \(|Status code: \d)'
      - '^\[MIRROR\] \S+: '
      - '^warning: spurious network error \('
    role: harmless
    precedence: 80
    matches: '[MIRROR] zlib-1.3-1.x86_64.rpm: Curl error (28): Timeout was reached'

  - id: mirrors-exhausted
    pattern:
      - 'All mirrors were (?:already )?tried'
      - 'No more mirrors to try'
    near: 'Curl error \((?:6|7|18|28|35|52|56)\)|Status code: 5\d\d'
    category: infra
    kind: package-index
    precedence: 76
    severity: transient
    scope: tooling
    summary: No mirror of a package repository answered.
    fix: Retry after a pause; a local mirror or cache makes this rare.
    matches: "  - Status code: 503 for https://example.org/repomd.xml\n>>> Librepo error: All mirrors were tried"

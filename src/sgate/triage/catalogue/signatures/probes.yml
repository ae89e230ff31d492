# Errors that a library meets while it looks for something optional, and that its program outlives.
defaults: {role: harmless}
signatures:
  - id: accelerator-probe
    pattern:
      - 'failed call to cuInit: .*(?:UNKNOWN ERROR \((?:303|34|-1)\)|CUDA_ERROR_NO_DEVICE)'
      - '(?:INFO|WARNING)\b.*Unable to initialize backend '''
      - 'Jax plugin configuration error'
      - 'UserWarning: (?:Failed to load image Python extension|Plan failed with a cudnnException)'
    precedence: 65
    matches: 'INFO:absl:Unable to initialize backend ''tpu'': Failed to open libtpu.so'

  # TensorFlow then asks for less; a real lack ends in an exception.
  - id: allocation-probe
    pattern: '(?:^|: )I\d* .*cuda_\w+\.cc:\d+\] failed to allocate .* from device'
    precedence: 77
    matches: 'I stream_executor/cuda/cuda_driver.cc:739] failed to allocate 9G from device: CUDA_ERROR_OUT_OF_MEMORY'

  # DeepSpeed links test programs to see which of its operators it can build.
  - id: linker-probe
    pattern:
      - 'ld: cannot find -l(?:aio|cufile)\b'
      - 'libcufile\.so: undefined reference to'
      - '\.triton/autotune\S*: No such file or directory'
    near: '(?i)deepspeed|ds_accelerator|async_io|compiler_compat/ld|\.triton/autotune'
    precedence: 60
    matches: '/env/compiler_compat/ld: cannot find -laio: No such file or directory'
    misses: '/usr/bin/ld: cannot find -laio: No such file or directory'

  - id: linker-probe-exit
    pattern: 'collect2: error: ld returned'
    near: 'Setting ds_accelerator|compiler_compat/ld: .*(?:-laio|cufile)'
    precedence: 34
    matches: "Setting ds_accelerator to cuda\ncollect2: error: ld returned 1 exit status"

  # PyTorch tries IPv6, then IPv4, and raises an error if neither works.
  - id: socket-probe
    pattern: '^\[W.*\[c10d\] The server socket has failed to (?:listen|bind)'
    precedence: 61
    matches: '[W socket.cpp:426] [c10d] The server socket has failed to listen on [::]:29500 (Address already in use).'

  - id: network-probe
    pattern:
      - 'Error fetching version info'
      - 'All attempts to get a Google authentication bearer token failed'
      - '^\[nltk_data\] '
    precedence: 77
    matches: '[nltk_data] Error loading punkt: <urlopen error [Errno 101] Network is unreachable>'

  - id: start-up-probe
    pattern:
      - '''MessageFactory'' object has no attribute ''GetPrototype'''
      - 'Device or resource busy: ''\.nfs[0-9a-f]+''$'
      - '^Error while loading conda entry point'
      - 'E::idx_find_and_load\] Could not retrieve index file'
      - '^ALSA lib \S+\.c:\d+'
    precedence: 55
    matches: 'OSError: [Errno 16] Device or resource busy: ''.nfs00000012'''

  # Python goes on without a start-up file that fails.
  - id: start-up-file-ignored
    pattern: '^  \w+Error: '
    near: '^Remainder of file ignored$'
    precedence: 55
    matches: "  ModuleNotFoundError: No module named '_distutils_hack'\n\nRemainder of file ignored"

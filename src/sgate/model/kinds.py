"""The kinds of failure that decisions depend on.

A verdict's `kind` is a free word within its category, because any signature may bring its own. Code that
branches on a kind names it from here, so that a misspelling is an error and not a rule that never applies.
"""

# The build and the tests
COMPILE = "compile"
LINK = "link"
LINT = "lint"
FORMAT = "format"
BUILD = "build"
BUILD_EXIT = "build-exit"
TEST = "test"
ASSERTION = "assertion"
EXCEPTION = "exception"
ARGUMENTS = "arguments"

# The job's set-up
MODULE = "module"
COMMAND_NOT_FOUND = "command-not-found"
PATH = "path"
DEPENDENCY = "dependency"
SCRIPT = "script"
CREDENTIALS = "credentials"
NOT_FOUND = "not-found"
CERTIFICATE = "certificate"

# Benchmarks
SLOWER = "slower"
UNDECIDED = "undecided"
METRICS = "metrics"
BASE = "base"

# Crashes
CRASH = "crash"
ABORT = "abort"
TEARDOWN = "teardown"
SANITIZER = "sanitizer"
GPU_FAULT = "gpu-fault"

# Limits
HANG = "hang"
UNCLEAR = "unclear"
UNREADABLE = "unreadable"
DEVICE_MEMORY = "device-memory"
HOST_MEMORY = "host-memory"
QUEUE_WAIT = "queue-wait"
PREEMPTED = "preempted"
CANCELLED = "slurm-cancelled"

# The node and its devices
NODE_FAILURE = "node-failure"
DRIVER = "driver"
GPU_LOST = "gpu-lost"
NO_GPU = "no-gpu"
DISK = "disk"
HOST_MEMORY_FAULT = "host-memory-fault"
IB_LINK = "ib-link"
IB_ADAPTER = "ib-adapter"

# The cluster's services and the network
FILESYSTEM = "filesystem"
DISK_FULL = "disk-full"
CLOCK = "clock"
FABRIC = "fabric"
CONTROLLER = "controller"
ACCOUNTING = "accounting"
MUNGE = "munge"
AGENT = "agent"
KUBERNETES = "kubernetes"
DNS = "dns"
NETWORK = "network"
CONNECTION = "connection"
SERVICE = "service"

BEFORE_TESTS = frozenset({COMPILE, LINK, LINT, FORMAT})  # found by a tool that reads the source

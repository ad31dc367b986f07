"""The stated limits. docs/limits.md gives them to users."""

COUNT = 2**53 - 1
"""The largest integer that a JSON number holds exactly in every language."""

SMALLEST_VALUE = 1e-300
LARGEST_VALUE = 1e300

BODY_BYTES = 16 * 2**20
JSON_FIELDS = 200_000
JSON_CONTAINERS = 1_000_000
SNAPSHOT_ALLOWANCE = 3
"""A snapshot may be this many times those three, as it can come with a configuration as large."""
NAME_LENGTH = 200
FINDINGS = 50

OPERATORS = 2_000
ESTIMATES = 1_000
CHAINS = 1_024
CHAIN_IDLE_SECONDS = 300
"""After so long a silence, a chain gives up its place if the run has no other."""
PHASES = 100
GAIN_VALUES = 100_000

ARRAY_DEPTH = 4
ARRAY_NUMBERS = 100_000
DIMENSION = 500
ROWS = 500_000

TRACE_POINTS = 4_000

STORED_NUMBERS = 400_000
"""Per run. It keeps every snapshot small enough to be put back in one request."""

QUANTITIES = 2_000
PAIRED_QUANTITIES = 96
JUMP_NUMBERS = 180_000
"""Of all operators together. Each of many operators keeps only its largest jumps."""
TRACED_CHAINS = 8
TRACE_ROWS = 4_096
TRACE_NUMBERS = 2**18
"""Of all traced chains together."""
WEIGHT_CHANGES = 40
DISAGREEMENTS = 10
KEPT_SCORES = 500
SMALLEST_SHARE = 1e-12

HEAD_BYTES = 2**16
"""A request's URL and headers."""
HELD_BODY_BYTES = 8 * BODY_BYTES
"""Of all large requests in progress together, and again of all large unread responses."""
STALL_SECONDS, STALL_BYTES = 20, 2**14
"""A connection that moves less in so long, in the middle of a request or response, is closed."""
WORKER_SECONDS = 600
WORKER_JOBS = 512
LONG_JOBS_PER_WORKER = 8

SMALL_BODY_BYTES = 2**16
"""A larger body is parsed by a worker, and counts against `HELD_BODY_BYTES`."""
LIGHT_COST = 10_000
"""A request of a higher `cost` is computed by a worker."""

SIMULATED_PROPOSALS = 20_000_000
SIMULATED_REPORTS = 250_000
"""Per request, over all its gains, repeats and chains."""
ORDER_CELLS = 10_000_000
"""Rows times columns. A short series with many lags asks for far more than it sends."""

UPLOAD_BYTES = 512 * 2**20
SIDE_FILE_BYTES = 64 * 2**20
"""For a state file or a file of variables, which are held whole."""
XML_MARKUP = 5_000_000
"""Tags, attributes, elements and stretches of text."""
VARIABLE_USES = 1_000_000
XML_ELEMENTS = 200_000
"""With plates expanded, and without sequences and taxa."""
XML_DEPTH = 100
LOG_COLUMNS = 20_000
LOG_NUMBERS = 4_000_000
"""A longer trace log is thinned to this many."""
SUBSCHEDULES = 100

FIT_BYTES = 256 * 2**20
FIT_COLUMNS = 10_000
FIT_NUMBERS = 25_000_000
"""Of a SAEM fit's convergence file."""

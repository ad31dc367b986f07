"""The stated limits. docs/limits.md gives them to users."""

COUNT = 2**53 - 1
"""The largest integer that a JSON number holds exactly in every language."""

SMALLEST_VALUE = 1e-300
LARGEST_VALUE = 1e300

BODY_BYTES = 16 * 2**20
JSON_FIELDS = 200_000
JSON_CONTAINERS = 1_000_000
NAME_LENGTH = 200
FINDINGS = 50

OPERATORS = 2_000
ESTIMATES = 1_000
CHAINS = 1_024
PHASES = 100
GAIN_VALUES = 100_000

ARRAY_DEPTH = 4
ARRAY_NUMBERS = 100_000
DIMENSION = 500
ROWS = 500_000

STORED_NUMBERS = 400_000
"""Per run. It keeps every snapshot small enough to be put back in one request."""

HEAD_BYTES = 2**16
"""A request's URL and headers."""
HELD_BODY_BYTES = 8 * BODY_BYTES
"""Of all large requests in progress together."""
WORKER_JOBS = 512
LONG_JOBS_PER_WORKER = 8

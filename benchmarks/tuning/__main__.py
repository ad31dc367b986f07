"""python -m benchmarks.tuning [PART]..., where the parts are those listed below."""

import sys

from benchmarks.tuning.bias import moments, sticky
from benchmarks.tuning.leases import calls, oversized, pooling, replays
from benchmarks.tuning.settling import settling

parts = {
    part.__name__: part for part in (settling, moments, sticky, pooling, oversized, calls, replays)
}
for name in sys.argv[1:] or parts:
    parts[name]()

"""Ctrl-C at a chosen place in the client."""

import sys
from contextlib import contextmanager
from itertools import count
from types import SimpleNamespace


@contextmanager
def ctrl_c_at(place, within="gainkeeper/client"):
    """Python runs signal handlers where a function starts, and after a built-in one returns.

    This interrupts the `place`-th of those in the files `within`, and says if it `landed`. One
    that is `reached` while a generator is being freed is swallowed, as a real one would be.
    """
    places, outcome = count(), SimpleNamespace(reached=False, landed=False)

    def watch(frame, event, _argument):
        code = frame.f_code
        # Before `record` has counted, an interrupt is the same as one before the call.
        counts = event in ("call", "c_return") and code.co_name != "record"
        if counts and within in code.co_filename and next(places) == place:
            outcome.reached = True
            raise KeyboardInterrupt

    sys.setprofile(watch)
    try:
        yield outcome
    except KeyboardInterrupt:
        outcome.landed = True
    finally:
        sys.setprofile(None)

"""What `/metrics` tells Prometheus. No label holds a name that a caller chose."""

from prometheus_client import Counter, Gauge, Histogram

_SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.25, 1, 2.5, 10, 60)

request_seconds = Histogram(
    "gainkeeper_request_seconds",
    "Time from a request's headers to the end of its response.",
    ["method", "route", "status"],
    buckets=_SECONDS,
)
refusals = Counter("gainkeeper_refusals", "Refused requests, by their first finding.", ["code"])
requests_in_progress = Gauge(
    "gainkeeper_requests_in_progress", "Admitted, and without a response yet."
)
worker_jobs = Gauge("gainkeeper_worker_jobs", "Computations running or waiting for a worker.")

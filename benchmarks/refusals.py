"""How long input past each limit takes to be refused, with 1 GB for each process."""

import time
from tempfile import TemporaryDirectory

import psutil

from tests.support import oversized


def processor_seconds():
    """Of the service and its workers. Unlike the clock, it is little affected by other load."""
    return sum(sum(child.cpu_times()[:2]) for child in psutil.Process().children(recursive=True))


def timed(what, api, path, content):
    spent, started = processor_seconds(), time.perf_counter()
    answer = api.send("POST", path, content)
    seconds, spent = time.perf_counter() - started, processor_seconds() - spent
    print(
        f"{what:24} {len(content) / 1e6:6.1f} {answer.status_code:7} {seconds:8.2f} {spent:12.2f}"
    )
    return answer


def main():
    print(f"{'past the limit on':24} {'MB':>6} {'status':>7} {'seconds':>8} {'processor, s':>12}")
    with TemporaryDirectory() as folder, oversized.capped_service(folder) as api:
        timed("(starting a worker)", api, "/v1/validate", b"{}".rjust(100_000))
        for request in oversized.requests():
            request.check(timed(request.what, api, request.path, request.content()))


if __name__ == "__main__":
    main()

"""Many clients at once. They are bare sockets, so as to leave the cores to the server."""

import asyncio
import time

import uvloop

MOST_REQUESTS_EACH = 10_000


def crowd(port, callers, seconds):
    """Each caller is a path and an iterator of bodies. Gives all the latencies, and the rate."""

    async def everyone():
        deadline = time.perf_counter() + seconds
        return await asyncio.gather(*(_call(port, *caller, deadline) for caller in callers))

    start = time.perf_counter()
    latencies = [latency for each in uvloop.run(everyone()) for latency in each]
    return latencies, len(latencies) / (time.perf_counter() - start)


async def _call(port, path, bodies, deadline):
    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    head = f"POST {path} HTTP/1.1\r\nHost: 127.0.0.1\r\nContent-Type: application/json\r\n".encode()
    latencies = []
    while (start := time.perf_counter()) < deadline and len(latencies) < MOST_REQUESTS_EACH:
        body = next(bodies)
        writer.write(b"%sContent-Length: %d\r\n\r\n%s" % (head, len(body), body))
        headers = await reader.readuntil(b"\r\n\r\n")
        length = int(headers.partition(b"content-length: ")[2].partition(b"\r")[0])
        answer = await reader.readexactly(length)
        if not headers.startswith(b"HTTP/1.1 200"):
            raise RuntimeError(answer)
        latencies.append(time.perf_counter() - start)
    writer.close()
    return latencies

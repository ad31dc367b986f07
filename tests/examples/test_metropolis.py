"""The example samplers, as real processes that get killed."""

import json
import math
import subprocess
import sys
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from itertools import count
from threading import Thread
from types import SimpleNamespace

import pytest

from tests.support.api import Api
from tests.support.needs import ROOT, program
from tests.support.service import Service, clean_environment, wait_until

LONG_RUN = ("--steps", "300000", "--save-every", "2000")


def launch(service, folder, *command):
    environment = clean_environment() | {"GAINKEEPER_URL": service.url}
    return subprocess.Popen(command, cwd=folder, env=environment, stdout=subprocess.PIPE)


def sampler(service, folder, name, *options):
    script = ROOT / "examples" / "metropolis.py"
    return launch(service, folder, sys.executable, script, "--name", name, *options)


def result_of(process):
    output, _ = process.communicate(timeout=180)
    assert process.returncode == 0
    return json.loads(output)


@pytest.mark.parametrize("error", [1e6, 1e-6])
def test_a_start_wrong_by_a_million_tunes_in_under_200_calls(service, tmp_path, error):
    # A normal walk on a standard normal accepts (2/π)·atan(2/size).
    right = 2 / math.tan(0.44 * math.pi / 2)
    result = result_of(sampler(service, tmp_path, f"off by {error}", "--start", str(right * error)))
    assert result["late_acceptance"] == pytest.approx(0.44, abs=0.02)
    assert result["step_size"] == pytest.approx(right, rel=0.1)
    assert result["calls"] < 200


def test_killing_the_service_or_the_sampler_changes_nothing(tmp_path):
    def reach(name, steps, process):
        wait_until(lambda: api.send("GET", f"/v1/runs/{name}").json().get("steps", 0) > steps)
        assert process.poll() is None

    with Service(tmp_path) as service, Api(service.url) as api:
        results = {"undisturbed": result_of(sampler(service, tmp_path, "undisturbed", *LONG_RUN))}

        process = sampler(service, tmp_path, "service killed", *LONG_RUN)
        reach("service killed", 3000, process)
        service.restart()
        results["service killed"] = result_of(process)

        for steps in (500, 20_000):
            with sampler(service, tmp_path, "sampler killed", *LONG_RUN) as process:
                reach("sampler killed", steps, process)
                process.kill()
        results["sampler killed"] = result_of(
            sampler(service, tmp_path, "sampler killed", *LONG_RUN)
        )

        ends = [(api.snapshot(f"/v1/runs/{name}"), r | {"calls": 0}) for name, r in results.items()]
        assert ends[0] == ends[1] == ends[2]


@contextmanager
def busy_once(api):
    """A proxy that answers the fifth request with a 503."""
    requests = count(1)

    class Relay(BaseHTTPRequestHandler):
        def relay(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            status, answer = 503, b'{"detail": "busy"}'
            if next(requests) != 5:
                headers = {"Content-Type": "application/json"}
                response = api.http.request(self.command, self.path, content=body, headers=headers)
                status, answer = response.status_code, response.content
            self.send_response_only(status)
            self.end_headers()
            self.wfile.write(answer)

        do_PUT = do_POST = do_DELETE = relay  # noqa: N815

    with HTTPServer(("127.0.0.1", 0), Relay) as proxy:
        Thread(target=proxy.serve_forever, args=[0.01]).start()
        try:
            yield SimpleNamespace(url=f"http://127.0.0.1:{proxy.server_port}")
        finally:
            proxy.shutdown()


def test_the_loop_in_curl_tunes_through_a_503(api, tmp_path):
    program("curl")
    program("jq")
    script = ROOT / "examples" / "metropolis.sh"
    with busy_once(api) as proxy:
        result = result_of(launch(proxy, tmp_path, "sh", script, "curl", "10000"))
    assert result["proposals"] == 10_000
    # A uniform walk on a standard normal accepts 44% at a half-width of 3.47, by simulation.
    assert result["value"] == pytest.approx(3.47, rel=0.15)

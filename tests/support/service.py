"""A real service process on loopback."""

import json
import os
import socket
import subprocess
import sys
import time
from pathlib import Path

import httpx
from prometheus_client.parser import text_string_to_metric_families

COMMAND = Path(sys.executable).with_name("gainkeeper")


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def metric(api, name, **labels):
    families = text_string_to_metric_families(api.http.get("/metrics").text)
    samples = [sample for family in families for sample in family.samples if sample.name == name]
    return sum(sample.value for sample in samples if labels.items() <= sample.labels.items())


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"Gave up waiting after {seconds} s"
        time.sleep(0.02)
    return result


def clean_environment():
    return {key: value for key, value in os.environ.items() if not key.startswith("GAINKEEPER_")}


def environment(**settings):
    """For a `gainkeeper` command. Settings are named without their prefix."""
    named = {f"GAINKEEPER_{name.upper()}": str(value) for name, value in settings.items() if value}
    return clean_environment() | named


class Service:
    """Keeps its port and its data across restarts. Settings are named without their prefix."""

    def __init__(self, folder, *, command=(COMMAND,), host="127.0.0.1", **settings):
        self.folder = Path(folder)
        self.folder.mkdir(parents=True, exist_ok=True)
        self.log = self.folder / "service.log"
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.command = [*command, "serve", "--host", host, "--port", str(self.port)]
        self.settings = {"data_dir": self.folder, **settings}
        self.process = None

    def __enter__(self):
        return self.start()

    def __exit__(self, *failure):
        self.kill()

    def start(self):
        return self.launch().wait_until_up()

    def launch(self):
        with self.log.open("a") as log:
            self.process = subprocess.Popen(
                self.command,
                cwd=self.folder,
                env=environment(**self.settings),
                stdout=log,
                stderr=log,
            )
        return self

    def wait_until_up(self):
        with httpx.Client(base_url=self.url, trust_env=False) as http:
            try:
                wait_until(lambda: self._is_up(http))
            except BaseException:
                self.kill()
                raise
        return self

    def logged(self):
        return [json.loads(line) for line in self.log.read_text().splitlines()]

    def kill(self):
        self.process.kill()
        self.process.wait()

    def restart(self):
        self.kill()
        return self.start()

    def _is_up(self, http):
        assert self.process.poll() is None, self.log.read_text()
        try:
            return http.get("/health").is_success
        except httpx.TransportError:
            return False

"""Plain HTTP calls that assert their status."""

import json
import uuid

import httpx


class Api:
    def __init__(self, url):
        self.url = url
        self.http = httpx.Client(base_url=url, timeout=120, trust_env=False)

    def __enter__(self):
        return self

    def __exit__(self, *failure):
        self.http.close()

    def send(self, method, path, body=None, **query):
        """`body` is bytes, or data that may hold NaN and infinities."""
        content = body if isinstance(body, bytes | None) else json.dumps(body).encode()
        headers = {"Content-Type": "application/json"}
        return self.http.request(method, path, content=content, headers=headers, params=query)

    def ok(self, method, path, body=None, **query):
        response = self.send(method, path, body, **query)
        assert response.is_success, response.text
        return response.json(parse_constant=_not_json) if response.content else None

    def refused(self, status, method, path, body=None, **query):
        """The findings of a refusal."""
        response = self.send(method, path, body, **query)
        assert response.status_code == status, response.text
        assert response.headers["content-type"] == "application/problem+json"
        return response.json()["findings"]

    def create(self, config):
        """Create a run under a new name, and give its path."""
        path = new_run_path()
        self.ok("PUT", path, config)
        return path

    def validate(self, config):
        return self.ok("POST", "/v1/validate", config)

    def report(self, run, **parts):
        return self.ok("POST", f"{run}/reports", parts)

    def replay(self, run, rows, **more):
        """`rows` are `(operator, accepted, log_alpha)`."""
        columns = zip(("operator", "accepted", "log_alpha"), zip(*rows, strict=True), strict=True)
        return self.ok("POST", f"{run}/replays", dict(columns) | more)

    def snapshot(self, run):
        """The state alone, which two runs can share."""
        return without_origin(self.ok("GET", f"{run}/snapshot"))


def without_origin(snapshot):
    return {key: value for key, value in snapshot.items() if key != "origin"}


def new_name():
    return uuid.uuid4().hex


def new_run_path():
    return f"/v1/runs/{new_name()}"


def codes(findings):
    return [finding["code"] for finding in findings]


def places(findings):
    return {(finding["code"], finding["path"]) for finding in findings}


def _not_json(constant):
    raise AssertionError(f"The answer holds {constant}, which is not JSON")

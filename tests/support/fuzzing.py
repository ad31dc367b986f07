"""Schemathesis over the whole OpenAPI document."""

import subprocess

from tests.support.api import Api
from tests.support.service import COMMAND

CHECKS = (
    "not_a_server_error",
    "status_code_conformance",
    "content_type_conformance",
    "response_headers_conformance",
    "response_schema_conformance",
)


def fuzz(service, *options, seed=1, **output):
    """The run that the examples name exists, so that requests get past the 404."""
    with Api(service.url) as api:
        opening = api.ok("GET", "/openapi.json")["paths"]["/v1/runs/{name}"]["put"]
        examples = opening["requestBody"]["content"]["application/json"]["examples"]
        api.ok("PUT", "/v1/runs/example", next(iter(examples.values()))["value"])
    command = [
        COMMAND.with_name("python"),
        *("-m", "schemathesis.cli", "run", f"{service.url}/openapi.json"),
        f"--checks={','.join(CHECKS)}",
        f"--seed={seed}",
        "--request-timeout=60",
        "--suppress-health-check=all",
        "--generation-database=none",
        "--continue-on-failure",
        *options,
    ]
    return subprocess.run(command, cwd=service.folder, text=True, **output)

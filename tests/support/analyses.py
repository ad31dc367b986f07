"""Small BEAST files, and calls that upload them."""

import io
import json

from gainkeeper.beast.analysis import analyse

NAMESPACE = ":".join(
    f"beast.base.{package}"
    for package in (
        "inference",
        "inference.operator",
        "inference.operator.kernel",
        "evolution.operator",
        "evolution.operator.kernel",
    )
)
SCALER = '<operator id="scaler" spec="ScaleOperator" weight="1"/>'
SLIDE = '<operator id="slide" spec="BactrianSubtreeSlide" weight="3"/>'


def analysis(*lines, version="2.7", before=""):
    """The first of `lines` is line 2."""
    opening = f'<beast version="{version}" namespace="{NAMESPACE}">{before}'
    run = '<run spec="MCMC" chainLength="3000000">'
    return "\n".join([opening + run, *lines, "</run></beast>\n"])


def entry(id, p, accept=30, reject=70, **more):
    counts = {"accept": accept, "reject": reject, "acceptFC": accept, "rejectFC": reject}
    return {"id": id, "p": p} | counts | more


def state_file(*entries):
    model = "<itsabeastystatewerein version='2.0' sample='100'>\n</itsabeastystatewerein>"
    return f"{model}\n<!--\n{json.dumps({'operators': entries})}\n-->\n"


def checked(xml, state=None, *, log=None, **options):
    """Without a service."""
    log = log and io.BytesIO(log.encode())
    return analyse(io.BytesIO(xml.encode()), state=state and state.encode(), log=log, **options)


def warnings_in(result):
    """The operators that they name, by code."""
    named = {}
    for finding in result.findings:
        if finding.severity == "warning":
            named.setdefault(finding.code, []).extend(finding.operators or ())
    return named


def upload(api, path="/v1/beast/analyses", **fields):
    files = {
        name: (name, content.encode() if isinstance(content, str) else content)
        for name, content in fields.items()
        if content is not None
    }
    return api.http.post(path, files=files)


def read(api, xml, **fields):
    response = upload(api, xml=xml, **fields)
    assert response.status_code == 200, response.text
    return response.json()


def refused(api, xml, **fields):
    response = upload(api, xml=xml, **fields)
    assert response.status_code == 422, response.text
    return response.json()["findings"]


def lines_of(findings, code):
    return [finding["line"] for finding in findings if finding["code"] == code]

"""A stock Firefox, driven by WebDriver BiDi. Playwright needs a build of its own."""

import json
import subprocess
from contextlib import contextmanager
from itertools import count

from websockets.sync.client import connect

from tests.support.needs import program
from tests.support.service import free_port, is_listening, wait_until


@contextmanager
def firefox(folder):
    """Downloads go to `folder`."""
    (profile := folder / "profile").mkdir()
    preferences = {
        "browser.download.folderList": 2,
        "browser.download.dir": str(folder),
        "browser.download.alwaysOpenPanel": False,
        # Remote control turns off most background requests, and these settings stop the rest.
        "network.dns.disabled": True,
        "network.captive-portal-service.enabled": False,
        "network.connectivity-service.enabled": False,
        "network.proxy.type": 0,
        "network.trr.mode": 5,
    }
    lines = (f"user_pref({json.dumps(k)}, {json.dumps(v)});\n" for k, v in preferences.items())
    (profile / "user.js").write_text("".join(lines))
    port = free_port()
    command = [program("firefox-esr"), "--headless", "--no-remote", "--profile", profile]
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([*command, "--remote-debugging-port", str(port)], **quiet) as process:
        try:
            wait_until(lambda: is_listening(port), 120)
            with connect(
                f"ws://127.0.0.1:{port}/session", proxy=None, ping_interval=None
            ) as socket:
                yield Tab(socket)
        finally:
            process.terminate()


class Tab:
    """Elements are named by CSS selectors, and waited for."""

    def __init__(self, socket):
        self._socket, self._ids, self.errors = socket, count(), []
        self._call("session.new", capabilities={})
        self._call("session.subscribe", events=["log.entryAdded"])
        self._context = self._call("browsingContext.create", type="tab")["context"]

    def _call(self, method, **params):
        self._socket.send(json.dumps({"id": next(self._ids), "method": method, "params": params}))
        while (message := json.loads(self._socket.recv(120)))["type"] == "event":
            if message["params"]["level"] == "error":
                self.errors.append(message["params"]["text"])
        assert message["type"] == "success", message
        return message["result"]

    def _evaluate(self, expression):
        target = {"context": self._context}
        done = self._call(
            "script.evaluate", expression=expression, target=target, awaitPromise=True
        )
        assert done["type"] == "success", done
        return done["result"]

    def _element(self, selector):
        script = f"""{{
            const found = document.querySelector({json.dumps(selector)});
            found?.scrollIntoView({{block: "center"}});
            found?.checkVisibility() ? found : null;
        }}"""
        return {"sharedId": wait_until(lambda: self._evaluate(script).get("sharedId"))}

    def _act(self, kind, *actions):
        source = {"type": kind, "id": kind, "actions": actions}
        self._call("input.performActions", context=self._context, actions=[source])

    def goto(self, url):
        self._call("browsingContext.navigate", context=self._context, url=url, wait="complete")

    def wait_for(self, selector, text=""):
        self._element(selector)
        script = f"document.querySelector({json.dumps(selector)})?.textContent ?? ''"
        wait_until(lambda: text in self._evaluate(script)["value"])

    def click(self, selector):
        origin = {"type": "element", "element": self._element(selector)}
        presses = ({"type": kind, "button": 0} for kind in ("pointerDown", "pointerUp"))
        self._act("pointer", {"type": "pointerMove", "x": 0, "y": 0, "origin": origin}, *presses)

    def type(self, keys):
        self._act(
            "key", *({"type": kind, "value": k} for k in keys for kind in ("keyDown", "keyUp"))
        )

    def choose_files(self, *paths):
        element, files = self._element("input[type=file]"), list(map(str, paths))
        self._call("input.setFiles", context=self._context, element=element, files=files)

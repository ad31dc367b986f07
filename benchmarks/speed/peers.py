"""Peers that are servers. Each runs on loopback, with no environment but a scratch home."""

import socket
import sqlite3
import subprocess
import sys
import warnings
from contextlib import closing, contextmanager

from tests.support.service import free_port, wait_until

OPTUNA = """
import sys, optuna
storage = optuna.storages.get_storage("sqlite:///optuna.db")
optuna.storages.run_grpc_proxy_server(storage, host="127.0.0.1", port=int(sys.argv[1]))
"""
EMPTY_ENDPOINT = """
import sys, fastapi, uvicorn
app = fastapi.FastAPI(telemetry={"tracing": False, "metrics": False, "logs": False})

@app.post("/empty")
async def empty():
    return {}

uvicorn.run(app, host="127.0.0.1", port=int(sys.argv[1]), access_log=False)
"""


def _listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def serving(script, folder):
    port = free_port()
    environment = {"HOME": str(folder), "DO_NOT_TRACK": "1", "OTEL_SDK_DISABLED": "true"}
    with (folder / "peer.log").open("w") as log:
        command = [sys.executable, "-c", script, str(port)]
        process = subprocess.Popen(command, cwd=folder, env=environment, stdout=log, stderr=log)
    try:
        wait_until(lambda: _listens(port))
        yield port
    finally:
        process.kill()
        process.wait()


@contextmanager
def optuna_trial(folder):
    """A trial stored through Optuna's gRPC proxy, on SQLite with WAL: its fastest durable form."""
    import optuna

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    warnings.simplefilter("ignore", optuna.exceptions.ExperimentalWarning)
    with closing(sqlite3.connect(folder / "optuna.db")) as database:
        database.execute("PRAGMA journal_mode=WAL")
    with (
        serving(OPTUNA, folder) as port,
        closing(optuna.storages.GrpcStorageProxy(host="127.0.0.1", port=port)) as storage,
    ):
        yield optuna.create_study(storage=storage).ask()

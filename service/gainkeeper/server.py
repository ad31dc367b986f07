"""Starting the service."""

import logging

import uvicorn

from gainkeeper.access import tokens_for
from gainkeeper.api.app import create_app
from gainkeeper.keeper import Keeper
from gainkeeper.settings import Settings
from gainkeeper.store.store import Store
from gainkeeper.workers import Workers


def serve(host: str, port: int) -> None:
    logging.basicConfig(level=logging.INFO, format="%(levelname)s: %(message)s")
    settings = Settings()
    keeper = Keeper(Store(settings.database()), Workers(settings.workers))
    app = create_app(keeper, tokens_for(settings, host))
    uvicorn.run(
        app, host=host, port=port, access_log=False, server_header=False, timeout_keep_alive=75
    )

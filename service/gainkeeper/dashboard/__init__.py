"""Pages for people."""

from fastapi import FastAPI


def mount(app: FastAPI) -> None:
    """Add the pages to the application."""

"""Where a database is."""

import re
from pathlib import Path

from sqlalchemy import URL, make_url
from sqlalchemy.exc import ArgumentError

from gainkeeper.errors import SetupError

_FORMS = (
    "Write sqlite:////absolute/path.db or postgresql://user:password@host/database, "
    "with any @ : / or % in the password percent-encoded."
)
_SEVERAL_HOSTS = re.compile(r"(postgres[\w+]*://(?:[^/@]*@)?)([^/?@]*,[^/?@]*)([/?].*)?")
_HOST_AND_PORT = re.compile(r"\[?(.*?)]?(?::(\d+))?")


class Address:
    """As text it leaves out the user, the password and the options, and so is safe to log."""

    def __init__(self, url: URL) -> None:
        self.url = url

    @classmethod
    def of_file(cls, path: Path) -> "Address":
        try:
            return cls(URL.create("sqlite", database=str(path.expanduser().resolve())))
        except RuntimeError:
            raise SetupError(f"Cannot find the folder of {path}. Give its whole path.") from None

    @classmethod
    def parse(cls, text: str) -> "Address":
        try:
            url = _read_url(text.strip())
        except (ArgumentError, ValueError):
            raise SetupError(f"The database URL cannot be read. {_FORMS}") from None
        if "@" in f"{url.host}{url.database}" and url.password:
            raise SetupError(f"The database URL has more than one @. {_FORMS}")
        kind = url.get_backend_name()
        if kind in ("postgresql", "postgres"):
            return cls(url.set(drivername="postgresql+psycopg"))
        if kind != "sqlite":
            raise SetupError(f"Gainkeeper stores in SQLite or PostgreSQL, not {kind}. {_FORMS}")
        if url.host or not url.database or url.database == ":memory:":
            raise SetupError(f"The SQLite URL names no file, so nothing would be kept. {_FORMS}")
        return cls.of_file(Path(url.database))

    @property
    def file(self) -> Path | None:
        """None for PostgreSQL."""
        return Path(str(self.url.database)) if self.url.drivername == "sqlite" else None

    def __str__(self) -> str:
        url = self.url
        host = url.host or ",".join(url.normalized_query.get("host", ())) or None
        place = URL.create("postgresql", host=host, port=url.port, database=url.database)
        return str(self.file or place)


def _read_url(text: str) -> URL:
    """libpq lists hosts as `host1:port,host2:port`, where SQLAlchemy wants them in the query."""
    if not (several := _SEVERAL_HOSTS.fullmatch(text)):
        return make_url(text)
    start, listed, rest = several.groups("")
    places = [place for host in listed.split(",") if (place := _HOST_AND_PORT.fullmatch(host))]
    url = make_url(start + rest)
    hosts = {
        "host": ",".join(place[1] for place in places),
        "port": ",".join(place[2] or "5432" for place in places),
        "target_session_attrs": "read-write",
    }
    return url.set(query={**hosts, **url.query})

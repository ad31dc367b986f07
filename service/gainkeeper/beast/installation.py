"""Finding an installed BEAST 2.7, and the command that starts it with our package."""

import os
import re
import shutil
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from gainkeeper.beast.repairs import Release
from gainkeeper.errors import SetupError

PACKAGE = Path(__file__).with_name("package")
DEBIAN = Path("/usr/share/beast2-mcmc")
_JAVA_OPTIONS = ("-Xss256m", "-XX:MaxRAMPercentage=75", "-Duser.language=en")
_VERSION = re.compile(rb"""<package\b[^>]*\bversion\s*=\s*["']([\d.]+)""")


class Part(NamedTuple):
    """BEAST.base or BEAST.app."""

    release: Release
    jar: Path
    services: Path


class Installation(NamedTuple):
    java: Path
    launcher: Path
    base: Part
    app: Part

    @property
    def release(self) -> Release:
        return self.base.release

    def command(self) -> list[str]:
        """BEAST's own options follow. It loads the user's packages as it always does."""
        jars = (PACKAGE / "gainkeeper.jar", self.launcher, self.base.jar, self.app.jar)
        services = dict.fromkeys([self.base.services, self.app.services, PACKAGE / "version.xml"])
        return [
            *(str(self.java), *_JAVA_OPTIONS, "-cp", os.pathsep.join(map(str, jars))),
            "gainkeeper.Main",
            *(word for file in services for word in ("-version_file", str(file))),
        ]


def environment() -> dict[str, str]:
    """BEAGLE is looked for where BEAST's own script looks."""
    variable = "JAVA_LIBRARY_PATH" if sys.platform == "darwin" else "LD_LIBRARY_PATH"
    named = (os.environ.get(name) for name in (variable, "BEAGLE_LIB", "BEAST_EXTRA_LIBS"))
    return {**os.environ, variable: os.pathsep.join(filter(None, [*named, "/usr/local/lib"]))}


def find(named: Path | None, packages: Path | None = None) -> Installation:
    """`named` is BEAST's folder, or its start script. `packages` is the user's package folder."""
    others = []
    for folder in _folders_of(named) if named else _usual_folders():
        if parts := _parts_in(folder):
            base, app = (_newest(part, packages or _user_packages()) for part in parts)
            launcher = next(folder.glob("lib/launcher.jar"), folder / "launcher.jar")
            if base.release[:2] == (2, 7):
                return Installation(_java(folder), launcher, base, app)
            others.append(f" {folder} has BEAST {'.'.join(map(str, base.release))}.")
    place = f"at {named}" if named else "on the PATH or in the usual folders"
    raise SetupError(
        f"There is no BEAST 2.7 {place}.{''.join(others[:1])} Install it from beast2.org, and "
        "give its folder by --beast or in the variable BEAST."
    )


def _folders_of(path: Path) -> list[Path]:
    path = Path(shutil.which(path) or path).expanduser().resolve()
    if path.name == DEBIAN.name:
        return [path, DEBIAN]
    return [path, *path.parents[:2]]


def _usual_folders() -> Iterator[Path]:
    if script := shutil.which("beast"):
        yield from _folders_of(Path(script))
    home = Path.home()
    for parent in (home, home / "Applications", Path("/Applications"), Path("/opt")):
        yield from sorted(parent.glob("[Bb][Ee][Aa][Ss][Tt]*"), reverse=True)
    yield DEBIAN


def _parts_in(folder: Path) -> list[Part] | None:
    """In the makers' layout, or else in Debian's."""
    names, shipped = ("BEAST.base", "BEAST.app"), folder / "lib" / "packages"
    for parts in (
        [_part(shipped / f"{name}.jar", shipped / f"{name}.version.xml") for name in names],
        [_part(folder / f"{name}.jar", folder / "version.xml") for name in names],
    ):
        if None not in parts:
            return [part for part in parts if part]
    return None


def _part(jar: Path, services: Path) -> Part | None:
    with suppress(OSError):  # Another user's folder, as well as none.
        if jar.is_file() and (version := _VERSION.search(services.read_bytes())):
            return Part(tuple(map(int, re.findall(rb"\d+", version[1]))), jar, services)
    return None


def _newest(shipped: Part, packages: Path) -> Part:
    """BEAUti's package manager updates BEAST itself, among the user's packages."""
    folder = packages / shipped.jar.stem
    updated = _part(folder / "lib" / shipped.jar.name, folder / "version.xml")
    return updated if updated and updated.release > shipped.release else shipped


def _user_packages() -> Path:
    below = "Library/Application Support/BEAST" if sys.platform == "darwin" else ".beast"
    return Path.home() / below / "2.7"


def _java(folder: Path) -> Path:
    bundled = [folder / "jre" / inner / "bin" for inner in ("", "Contents/Home")]
    chosen = [Path(home, "bin")] if (home := os.environ.get("JAVA_HOME")) else []
    places = os.pathsep.join(map(str, [*bundled, *chosen, *os.get_exec_path()]))
    if java := shutil.which("java", path=places):
        return Path(java)
    raise SetupError(f"BEAST in {folder} needs Java 17 or later. Put `java` on the PATH.")

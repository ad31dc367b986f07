"""SQLite's log needs memory shared between processes, which a network file system cannot give."""

import re
from pathlib import Path

import psutil

from gainkeeper.errors import SetupError

_NETWORK = re.compile(
    r"(fuse\.)?(nfs\d?|lustre|gpfs|beegfs|panfs|wekafs|ceph.*|glusterfs|dvs|pvfs2|orangefs|daos|afs"
    r"|cifs|smb.*|afpfs|webdav|davfs|sshfs|rclone|s3fs|gcsfuse|juicefs)"
)


def require_local_disk(file: Path) -> None:
    kinds = {Path(mount.mountpoint): mount.fstype for mount in psutil.disk_partitions(all=True)}
    kind = next((kinds[folder] for folder in file.parents if folder in kinds), "")
    if _NETWORK.fullmatch(kind):
        raise SetupError(
            f"{file.parent} is on a network file system ({kind}), where SQLite can lose data. Set "
            "GAINKEEPER_DATA_DIR to a folder on a local disk, such as /var/tmp/$USER-gainkeeper, "
            "and move any database there. Or set GAINKEEPER_DATABASE_URL to use PostgreSQL."
        )

"""SeaweedFS as an S3 server with one bucket and static keys."""

import json
import os
import secrets
import signal
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from harness.daemon import HOST, Daemon, free_ports
from harness.process import MeasurementError, environment
from harness.services.bucket import Bucket

PORT_FLAGS = [f"-{part}.port{kind}" for part in ("master", "volume", "filer", "s3") for kind in ("", ".grpc")]
FLAGS = (
    f"-ip={HOST}",
    f"-ip.bind={HOST}",
    f"-s3.ip.bind={HOST}",
    "-master.telemetry=false",
    "-master.peers=none",
    "-master.volumeSizeLimitMB=1024",
    "-volume.max=32",
    "-volume.minFreeSpace=100MiB",
    "-s3",
    "-s3.port.iceberg=0",
)


@contextmanager
def running_s3() -> Iterator[Bucket]:
    weed = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "alsike/seaweedfs/bin/weed"
    if not weed.is_file():
        raise MeasurementError("SeaweedFS is not installed; run scripts/install-services")
    ports = dict(zip(PORT_FLAGS, free_ports(len(PORT_FLAGS)), strict=True))
    bucket = Bucket(ports["-s3.port"], access_key=secrets.token_hex(8), secret_key=secrets.token_hex(16))
    credentials = [{"accessKey": bucket.access_key, "secretKey": bucket.secret_key}]
    identity = {"name": "alsike", "credentials": credentials, "actions": ["Admin", "Read", "Write", "List"]}

    with tempfile.TemporaryDirectory(prefix="alsike-s3-") as folder:
        config = Path(folder, "s3.json")
        config.write_text(json.dumps({"identities": [identity]}))
        places = [f"-dir={folder}", f"-s3.config={config}"]
        sockets = [f"-{part}.localSocket={folder}/{part}.sock" for part in ("filer", "s3")]
        words = [str(weed), "server", *FLAGS, *places, *sockets, *(f"{flag}={port}" for flag, port in ports.items())]
        # Its data is thrown away, and a clean stop takes many seconds.
        with _sockets_removed(ports.values()), Daemon(words, environment(), signal.SIGKILL) as daemon:
            daemon.wait_until(lambda: _takes_objects(bucket), poll_seconds=0.1)
            yield bucket


@contextmanager
def _sockets_removed(ports: Iterable[int]) -> Iterator[None]:
    """No flag moves the gRPC sockets into our folder."""
    try:
        yield
    finally:
        for port in ports:
            for path in Path(tempfile.gettempdir()).glob(f"seaweedfs-*-grpc-{port}.sock"):
                path.unlink()


def _takes_objects(bucket: Bucket) -> bool:
    """The port opens before there is a volume to write to."""
    try:
        bucket.create()
        # A new server stalls for many seconds on its second write, which must not fall in a timed test.
        for key in ("ready/1", "ready/2"):
            bucket.put(key, bytes(4096))
    except (OSError, MeasurementError):
        return False
    return True

"""A private PgBouncer that pools by transaction."""

import signal
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from harness.daemon import HOST, Daemon, free_ports, is_listening
from harness.process import MeasurementError, environment
from harness.services.postgres import AS_OWNER, USER, Postgres, hand_over

PROGRAM = Path("/usr/sbin/pgbouncer")


@contextmanager
def running_pgbouncer(postgres: Postgres, url: str, pool_size: int) -> Iterator[str]:
    """Give the URL of the same database through the pool."""
    if not PROGRAM.exists():
        raise MeasurementError("PgBouncer is not installed; run scripts/install-services")
    [port] = free_ports(1)
    with tempfile.TemporaryDirectory(prefix="alsike-pgbouncer-") as folder:
        users = Path(folder, "users.txt")
        users.write_text(f'"{USER}" "{postgres.password}"\n')
        settings = Path(folder, "pgbouncer.ini")
        settings.write_text(
            f"[databases]\n* = host={HOST} port={postgres.port}\n"
            f"[pgbouncer]\nlisten_addr = {HOST}\nlisten_port = {port}\nunix_socket_dir =\n"
            f"auth_type = scram-sha-256\nauth_file = {users}\n"
            f"pool_mode = transaction\ndefault_pool_size = {pool_size}\n"
        )
        for path in (Path(folder), users, settings):
            hand_over(path)
        # Newer versions take SIGTERM to mean that they should wait for their clients.
        with Daemon([*AS_OWNER, str(PROGRAM), str(settings)], environment(), signal.SIGQUIT) as daemon:
            daemon.wait_until(lambda: is_listening(port))
            yield url.replace(f":{postgres.port}/", f":{port}/")

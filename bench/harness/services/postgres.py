"""A private PostgreSQL, with a password and its default durability."""

import os
import secrets
import shutil
import signal
import subprocess
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from harness.daemon import HOST, Daemon, free_ports
from harness.process import MeasurementError, environment

USER = "alsike"
# PostgreSQL refuses to run as root.
SYSTEM_USER = "postgres"
AS_OWNER = ["setpriv", "--reuid", SYSTEM_USER, "--regid", SYSTEM_USER, "--clear-groups"] if os.geteuid() == 0 else []


def debian_programs() -> Path:
    installed = list(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
    if not installed:
        raise MeasurementError("PostgreSQL is not installed; run scripts/install-services")
    return max(installed, key=lambda path: float(path.parts[-3])).parent


def programs_with_pgvector() -> Path:
    cache = "/opt" if os.geteuid() == 0 else os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
    programs = Path(cache) / "alsike/pgvector/bin"
    if not (programs / "initdb").exists():
        raise MeasurementError("pgvector is not installed; run scripts/install-pgvector")
    return programs


def hand_over(path: Path) -> None:
    """Make it private to the user that the server runs as."""
    path.chmod(0o700 if path.is_dir() else 0o600)
    if AS_OWNER:
        shutil.chown(path, SYSTEM_USER)


class Postgres:
    def __init__(self, folder: Path, programs: Path) -> None:
        self._programs = programs
        self._data = str(folder / "data")
        self._running = ExitStack()
        self.socket_folder = folder
        self.password = secrets.token_hex(12)
        [self.port] = free_ports(1)

        (folder / "password").write_text(self.password)
        hand_over(folder)
        hand_over(folder / "password")
        access = ["--username", USER, "--auth=scram-sha-256", f"--pwfile={folder / 'password'}"]
        storage = ["--pgdata", self._data, "--encoding=UTF8", "--locale=C", "--no-sync"]
        _run([*AS_OWNER, str(self._programs / "initdb"), *access, *storage])

    def start(self) -> None:
        words = [str(self._programs / "postgres"), "-D", self._data, "-h", HOST, "-p", str(self.port)]
        words += ["-k", str(self.socket_folder)]
        # SIGTERM would wait for the clients to leave.
        daemon = self._running.enter_context(Daemon([*AS_OWNER, *words], environment(), signal.SIGINT))
        daemon.wait_until(lambda: "ready to accept connections" in daemon.log())
        self._pid = daemon.process.pid

    def stop(self) -> None:
        self._running.close()

    @contextmanager
    def stopped(self) -> Iterator[None]:
        self.stop()
        try:
            yield
        finally:
            self.start()

    @contextmanager
    def frozen(self) -> Iterator[None]:
        """Its sockets stay open, and nothing answers on them."""
        os.kill(self._pid, signal.SIGSTOP)
        children = [int(pid) for pid in _run(["ps", "-o", "pid=", "--ppid", str(self._pid)]).split()]
        try:
            for pid in children:
                os.kill(pid, signal.SIGSTOP)
            yield
        finally:
            for pid in (*children, self._pid):
                with suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGCONT)

    def restart_with(self, files: Mapping[str, str]) -> None:
        """Replace files of the data folder, such as `pg_hba.conf` or `server.crt`."""
        with self.stopped():
            for name, text in files.items():
                path = Path(self._data, name)
                path.write_text(text)
                hand_over(path)

    def dump(self, url: str) -> str:
        """A script that replaces the database's tables with what they are now."""
        return _run([str(self._programs / "pg_dump"), "--clean", "--if-exists", url])

    def restore(self, url: str, dump: str) -> None:
        self._psql(url, "--file=-", f"\\set ON_ERROR_STOP on\nBEGIN;\n{dump}\nCOMMIT;\n")

    def new_database(self) -> str:
        """Its URL, with the password."""
        name = f"shop_{secrets.token_hex(4)}"
        self.sql(self._url("postgres"), f"CREATE DATABASE {name}")
        return self._url(name)

    def sql(self, url: str, statement: str, stdin: str = "") -> str:
        return self._psql(url, f"--command={statement}", stdin)

    def run_script(self, url: str, script: Path) -> None:
        self._psql(url, f"--file={script.resolve()}")

    def _psql(self, url: str, work: str, stdin: str = "") -> str:
        return _run([str(self._programs / "psql"), "--no-psqlrc", "-At", work, url], stdin)

    def _url(self, database: str) -> str:
        return f"postgres://{USER}:{self.password}@{HOST}:{self.port}/{database}"


@contextmanager
def running_postgres(programs: Path | None = None) -> Iterator[Postgres]:
    # Not in the caller's folder, which another user may be unable to reach.
    with tempfile.TemporaryDirectory(prefix="alsike-postgres-") as folder:
        postgres = Postgres(Path(folder), programs or debian_programs())
        try:
            postgres.start()
            yield postgres
        finally:
            postgres.stop()


def _run(words: list[str], stdin: str = "") -> str:
    result = subprocess.run(words, input=stdin, env=environment(), cwd="/", capture_output=True, text=True, check=False)
    if result.returncode != 0:
        raise MeasurementError(f"a PostgreSQL command failed:\n{result.stderr}")
    return result.stdout

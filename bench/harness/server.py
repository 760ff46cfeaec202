"""Starting an HTTP server on loopback."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from harness.client import Client, Reply
from harness.cores import allowed_cores, pinned_to
from harness.daemon import HOST, Daemon, free_ports, is_listening
from harness.process import Command, announce, environment


@dataclass(frozen=True)
class Server:
    daemon: Daemon
    port: int
    client: Client

    @property
    def url(self) -> str:
        return f"http://{HOST}:{self.port}"

    def ask(self, route: str, fields: Mapping[str, object]) -> Reply:
        return self.client.ask(route, fields)

    def version(self) -> str:
        return str(self.client.call("GET", "/ready").json()["model_version"])

    def metric(self, name: str) -> float:
        return float(self.client.call("GET", "/metrics").text.partition(f"\n{name} ")[2].split()[0])


@contextmanager
def serving(
    command: Command, cores: Sequence[int] | None = None, variables: Mapping[str, str] | None = None
) -> Iterator[Server]:
    """Run `command` with a free port appended, and stop it afterwards."""
    [port] = free_ports(1)
    words = announce([*command, port])
    with pinned_to(cores or allowed_cores()):
        daemon = Daemon(words, environment(variables))
    with daemon, Client(port) as client:
        daemon.wait_until(lambda: is_listening(port))
        yield Server(daemon, port, client)

"""Connection strings, `PG*` variables and TLS mean what they mean to libpq."""

import re
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import pytest

from harness.daemon import HOST, free_ports
from harness.deployment import Deployment
from harness.services.postgres import USER, Postgres, running_postgres

# The failed cast quotes its text, which tells how the connection was made.
QUERY = """SELECT ('<' || coalesce(version, 'plain') || '>')::int FROM pg_stat_ssl WHERE pid = pg_backend_pid()"""
TLS = "TLSv1.3"
PLAIN = "plain"
ACCESS = f"""
    local all all scram-sha-256
    hostssl postgres {USER} {HOST}/32 scram-sha-256
    hostnossl postgres {USER} {HOST}/32 scram-sha-256
    hostssl tls_only {USER} {HOST}/32 scram-sha-256
    hostnossl plain_only {USER} {HOST}/32 scram-sha-256
    hostssl by_certificate {USER} {HOST}/32 cert
"""
AUTHORITY = "basicConstraints=critical,CA:TRUE"


@dataclass(frozen=True)
class Certificates:
    folder: Path

    def make(self, name: str, subject: str, issuer: str | None, extensions: str = "", days: int = 2) -> None:
        """With no extensions it has version 1, like the ones in PostgreSQL's manual."""
        key = "rsa:2048" if name in ("root", "v1") else "ec -pkeyopt ec_paramgen_curve:P-256"
        self._openssl(f"req -new -nodes -newkey {key} -keyout {name}.key -out {name}.csr -subj /CN={subject}")
        signer = f"-CA {issuer}.crt -CAkey {issuer}.key -CAcreateserial" if issuer else f"-signkey {name}.key"
        (self.folder / "extensions").write_text(extensions)
        options = "-extfile extensions" if extensions else ""
        self._openssl(f"x509 -req -in {name}.csr -days {days} {signer} {options} -out {name}.crt")
        assert f"Version: {3 if extensions else 1} " in self._openssl(f"x509 -in {name}.crt -noout -text")

    def text(self, *files: str) -> str:
        return "".join((self.folder / file).read_text() for file in files)

    def _openssl(self, words: str) -> str:
        return subprocess.run(
            ["openssl", *words.split()], cwd=self.folder, check=True, capture_output=True, text=True
        ).stdout


@pytest.fixture(scope="module")
def certificates(tmp_path_factory: pytest.TempPathFactory) -> Certificates:
    made = Certificates(tmp_path_factory.mktemp("certificates"))
    made.make("root", "root", None, AUTHORITY)
    made.make("namesake", "root", None, AUTHORITY)
    made.make("intermediate", "intermediate", "root", AUTHORITY)
    made.make("v1", "localhost", "root")
    made.make("v3", "localhost", "root", f"subjectAltName=DNS:db.example,IP:{HOST}")
    made.make("chained", "localhost", "intermediate")
    made.make("own_root", "localhost", None, AUTHORITY)
    made.make("expired", "localhost", "root", days=-1)
    made.make("under_v1", "localhost", "v1")
    made.make("under_v3", "localhost", "v3")
    made.make("client", USER, "root")
    return made


@dataclass(frozen=True)
class Caller:
    binary: Path
    home: Path
    postgres: Postgres
    certificates: Certificates

    def serve_certificate(self, *chain: str, settings: str = "") -> None:
        files = {
            "server.crt": self.certificates.text(*(f"{name}.crt" for name in chain)),
            "server.key": self.certificates.text(f"{chain[0]}.key"),
            "root.crt": self.certificates.text("root.crt"),
            "postgresql.auto.conf": f"ssl = on\nssl_ca_file = 'root.crt'\n{settings}",
            "pg_hba.conf": ACCESS,
        }
        self.postgres.restart_with(files)

    def connect(self, text: str, **variables: str) -> str:
        """The connection's protocol, or else the error."""
        values = {"port": self.postgres.port, "password": self.postgres.password, "files": self.certificates.folder}
        variables = {name: value.format(**values) for name, value in variables.items()} | {"HOME": str(self.home)}
        deployment = Deployment(self.binary, self.home / "models", variables=variables)
        message = deployment.attempt("train", text.format(**values), "--query", QUERY).stderr
        assert self.postgres.password not in message
        protocol = re.search('"<(.*)>"', message)
        return protocol[1] if protocol else message

    def connect_with(self, settings: str, **variables: str) -> str:
        login = f"host=localhost hostaddr={HOST} port={{port}} user={USER} password={{password}} dbname=postgres"
        return self.connect(f"{login} {settings}", **variables)


@pytest.fixture(scope="module")
def tls_postgres() -> Iterator[Postgres]:
    with running_postgres() as postgres:
        url = postgres.new_database()
        for name in ("tls_only", "plain_only", "by_certificate"):
            postgres.sql(url, f"CREATE DATABASE {name}")
        yield postgres


@pytest.fixture
def secure(binary: Path, tmp_path: Path, tls_postgres: Postgres, certificates: Certificates) -> Caller:
    caller = Caller(binary, tmp_path, tls_postgres, certificates)
    caller.serve_certificate("v1")
    return caller


@pytest.fixture
def plain(binary: Path, tmp_path: Path, postgres: Postgres, certificates: Certificates) -> Caller:
    return Caller(binary, tmp_path, postgres, certificates)


def test_each_spelling_connects(plain: Caller) -> None:
    [closed_port] = free_ports(1)
    for text in (
        f"POSTGRESQL://{USER}:{{password}}@{HOST}:{{port}}/postgres",
        f"postgresql+psycopg2://{USER}:{{password}}@{HOST}:{{port}}/postgres",
        f"jdbc:postgresql://{HOST}:{{port}}/postgres?user={USER}&password={{password}}",
        f"postgres://{USER}:{{password}}@{HOST}:{closed_port},{HOST}:{{port}}/postgres",
        f"host={HOST} port={{port}} user={USER} password='{{password}}' dbname=postgres",
        f"host={plain.postgres.socket_folder} port={{port}} user={USER} password={{password}} dbname=postgres",
    ):
        assert plain.connect(text) == PLAIN


def test_variables_and_pgpass_fill_in_what_the_string_leaves_out(plain: Caller) -> None:
    variables = {"PGHOST": HOST, "PGPORT": "{port}", "PGUSER": USER, "PGDATABASE": "postgres", "PGCONNECT_TIMEOUT": "9"}
    assert plain.connect("postgres://", **variables, PGPASSWORD="{password}") == PLAIN
    assert plain.connect(f"postgres://{HOST}", **variables, PGPASSWORD="{password}") == PLAIN
    assert '"other" does not exist' in plain.connect("dbname=other", **variables, PGPASSWORD="{password}")
    assert "password missing" in plain.connect("postgres://", **variables)
    (plain.home / ".pgpass").write_text(f"*:*:*:other:wrong\n{HOST}:*:postgres:{USER}:{plain.postgres.password}\n")
    assert plain.connect("postgres://", **variables) == PLAIN


def test_a_demand_for_security_is_never_ignored(plain: Caller) -> None:
    for mode in ("disable", "allow", "prefer"):
        assert plain.connect_with("", PGSSLMODE=mode) == PLAIN
    for mode in ("require", "verify-ca", "verify-full"):
        assert "does not support TLS" in plain.connect_with("", PGSSLMODE=mode)
    assert "does not support TLS" in plain.connect_with("sslrootcert=system")
    assert "channel binding" in plain.connect_with("", PGCHANNELBINDING="require")
    assert "sslmode should be" in plain.connect_with("", PGSSLMODE="verify_full")
    assert "needs sslmode=verify-full" in plain.connect_with("sslrootcert=system sslmode=prefer")
    for name, value in {
        "PGGSSENCMODE": "require",
        "PGSSLCRL": "root.crl",
        "PGSERVICE": "shop",
        "PGREQUIRESSL": "1",
    }.items():
        assert f"{name}) is not supported" in plain.connect_with("", **{name: value})


def test_each_sslmode_tries_what_libpq_tries(secure: Caller) -> None:
    outcomes = {
        "disable": (PLAIN, "no pg_hba.conf entry", PLAIN),
        "allow": (PLAIN, TLS, PLAIN),
        "prefer": (TLS, TLS, PLAIN),
        "require": (TLS, TLS, "no pg_hba.conf entry"),
    }
    for mode, expected in outcomes.items():
        for database, outcome in zip(("postgres", "tls_only", "plain_only"), expected, strict=True):
            found = secure.connect_with(f"sslmode={mode} dbname={database}", PGSSLMODE="verify-full")
            assert found == outcome or (" " in outcome and outcome in found), (mode, database)
    assert secure.connect_with("channel_binding=require") == TLS


def test_roots_and_names_are_checked_when_asked_for(secure: Caller) -> None:
    assert secure.connect_with("", PGSSLMODE="verify-full", PGSSLROOTCERT="{files}/root.crt") == TLS
    assert secure.connect_with("sslmode=verify-ca sslrootcert={files}/root.crt host=other") == TLS
    assert "NotValidForName" in secure.connect_with("sslmode=verify-full sslrootcert={files}/root.crt host=other")
    for mode in ("require", "verify-ca", "verify-full"):
        assert "UnknownIssuer" in secure.connect_with(f"sslmode={mode} sslrootcert={{files}}/namesake.crt")
        assert "cannot read" in secure.connect_with(f"sslmode={mode} sslrootcert={{files}}/missing.crt")

    secure.serve_certificate("v3")
    assert "UnknownIssuer" in secure.connect_with(f"sslrootcert=system host={HOST}")
    assert secure.connect_with(f"sslrootcert=system host={HOST}", SSL_CERT_FILE="{files}/root.crt") == TLS
    (secure.home / ".postgresql").mkdir()
    (secure.home / ".postgresql/root.crt").write_text(secure.certificates.text("root.crt"))
    for host in (HOST, "DB.example"):
        assert secure.connect_with(f"sslmode=verify-full host={host}") == TLS
    assert "NotValidForName" in secure.connect_with("sslmode=verify-full host=localhost")
    assert "certificate" in secure.connect_with("sslmode=verify-ca sslrootcert={files}/namesake.crt")


@pytest.mark.parametrize(
    ("chain", "root", "outcome"),
    [
        (["chained", "intermediate"], "root", TLS),
        (["own_root"], "own_root", TLS),
        (["own_root"], "root", "invalid peer certificate"),
        (["chained"], "root", "UnknownIssuer"),
        (["under_v1", "v1"], "root", "UnknownIssuer"),
        (["under_v3", "v3"], "root", "UnknownIssuer"),
        (["expired"], "root", "Expired"),
    ],
)
def test_a_certificate_needs_a_current_chain_of_authorities(
    secure: Caller, chain: list[str], root: str, outcome: str
) -> None:
    secure.serve_certificate(*chain)
    assert outcome in secure.connect_with(f"sslmode=verify-full sslrootcert={{files}}/{root}.crt")
    assert secure.connect_with("sslmode=require") == TLS


def test_an_older_protocol_serves_unless_it_is_ruled_out(secure: Caller) -> None:
    secure.serve_certificate("v1", settings="ssl_max_protocol_version = 'TLSv1.2'")
    assert secure.connect_with("sslmode=verify-full sslrootcert={files}/root.crt") == "TLSv1.2"
    assert "TLS handshake" in secure.connect_with("sslmode=require ssl_min_protocol_version=TLSv1.3")
    assert secure.connect_with("sslmode=prefer ssl_min_protocol_version=TLSv1.3") == PLAIN


def test_a_client_certificate_logs_in(secure: Caller) -> None:
    assert "valid client certificate" in secure.connect_with("dbname=by_certificate")
    assert secure.connect_with("dbname=by_certificate sslcert={files}/client.crt", PGSSLKEY="{files}/client.key") == TLS

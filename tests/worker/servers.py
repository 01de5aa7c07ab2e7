"""Database servers of a test's own, on free loopback ports, which it can crash and restart."""

import os
import pwd
import shutil
import signal
import socket
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest


class Server:
    def __init__(self, vendor):
        self.vendor, self.process = vendor, None
        account = {"postgresql": "postgres", "mysql": "mysql"}[vendor]
        names = {"postgresql": ("initdb", "postgres"), "mysql": ("mariadb-install-db", "mariadbd")}
        self._installer, self._server = map(_program, names[vendor])
        self.folder = Path(tempfile.mkdtemp(prefix="workflows-"))
        self.log = self.folder / "log"
        self._as = {"cwd": self.folder}
        if os.geteuid() == 0:  # neither server runs as root
            user = pwd.getpwnam(account)
            os.chown(self.folder, user.pw_uid, user.pw_gid)
            self._as |= {"user": user.pw_uid, "group": user.pw_gid}
        with socket.create_server(("127.0.0.1", 0)) as listener:
            self.port = listener.getsockname()[1]

    @property
    def url(self):
        if self.vendor == "postgresql":
            return f"postgres://postgres@127.0.0.1:{self.port}/postgres"
        return f"mysql://root@127.0.0.1:{self.port}/test"

    def install(self):
        if self.vendor == "postgresql":
            options = "-D data --auth trust -U postgres -E UTF8 --no-locale --no-sync".split()  # noqa: SIM905
        else:
            options = [*self._mariadb(), "--auth-root-authentication-method=normal"]
        subprocess.run([self._installer, *options], check=True, capture_output=True, **self._as)

    def start(self):
        if self.vendor == "postgresql":
            options = ["-D", "data", "-h", "127.0.0.1", "-p", str(self.port), "-k", "", "-F"]
            options += ["-c", "log_statement=all"]
        else:
            options = [*self._mariadb(), "--bind-address=127.0.0.1", f"--port={self.port}"]
            options += [f"--socket={self.folder}/socket"]
        with self.log.open("w") as log:
            self.process = subprocess.Popen([self._server, *options], stderr=log, **self._as)

    def crash(self):
        if self.process is None:
            return
        if self.vendor == "postgresql":  # an immediate shutdown, recovered from like a crash
            self.process.send_signal(signal.SIGQUIT)
        else:
            self.process.kill()
        self.process.wait()
        self.process = None

    def remove(self):
        self.crash()
        shutil.rmtree(self.folder)

    def _mariadb(self):
        return [
            "--no-defaults",
            f"--datadir={self.folder}/data",
            "--character-set-server=utf8mb4",
            "--innodb-log-file-size=8M",
            "--innodb-flush-log-at-trx-commit=2",
        ]


@contextmanager
def pgbouncer(settings):
    """In transaction mode, in front of the database with these settings. Yields its port."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    target = f"host={settings['HOST']} port={settings['PORT'] or 5432} user={settings['USER']}"
    if settings["PASSWORD"]:
        target += f" password={settings['PASSWORD']}"
    with tempfile.NamedTemporaryFile("w", suffix=".ini") as config:
        config.write(
            f"[databases]\n* = {target}\n[pgbouncer]\nlisten_addr = 127.0.0.1\n"
            f"listen_port = {port}\nunix_socket_dir =\nauth_type = any\npool_mode = transaction\n"
            "default_pool_size = 6\nserver_round_robin = 1\n"
        )
        config.flush()
        os.chmod(config.name, 0o644)
        account = {"user": "postgres"} if os.geteuid() == 0 else {}
        with subprocess.Popen([_program("pgbouncer"), "-q", config.name], **account) as process:
            try:
                yield port
            finally:
                process.kill()


def _program(name):
    folders = [*sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True), "/usr/sbin"]
    path = os.pathsep.join([*map(str, folders), os.environ["PATH"]])
    return shutil.which(name, path=path) or pytest.skip(f"needs {name}, which is not installed")

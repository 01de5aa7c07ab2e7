"""Throwaway servers, databases and processes, all on loopback and all removed afterwards."""

import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from urllib.parse import urlsplit

import dj_database_url
from django.db.utils import ConnectionHandler


@contextmanager
def postgresql() -> Iterator[str]:
    """A server of our own, with PostgreSQL's default, fully durable, settings."""
    programs = subprocess.check_output(["pg_config", "--bindir"], text=True).strip()
    owner = "postgres" if os.geteuid() == 0 else None  # it refuses to run as root
    with closing(socket.create_server(("127.0.0.1", 0))) as probe:
        port = probe.getsockname()[1]
    with tempfile.TemporaryDirectory() as data:

        def control(program: str, *args: str) -> None:
            command = [f"{programs}/{program}", "-D", data, *args]
            subprocess.run(command, user=owner, cwd=data, check=True, stdout=subprocess.DEVNULL)

        if owner:
            shutil.chown(data, owner)
        control("initdb", "-U", "postgres", "-A", "trust", "-E", "UTF8")
        options = f"-h 127.0.0.1 -p {port} -k {data}"
        control("pg_ctl", "start", "-w", "-l", f"{data}/log", "-o", options)
        try:
            yield f"postgresql://postgres@127.0.0.1:{port}/postgres"
        finally:
            control("pg_ctl", "stop", "-m", "immediate")


@contextmanager
def database(server: str) -> Iterator[str]:
    """The URL of a new, empty database on this server."""
    if server.startswith("sqlite"):
        with tempfile.TemporaryDirectory() as folder:
            yield f"sqlite:///{folder}/db.sqlite3"
        return
    name = f"workflows_bench_{os.getpid()}"
    admin = ConnectionHandler({"default": dict(dj_database_url.parse(server))})["default"]
    with closing(admin), admin.cursor() as cursor:
        cursor.execute(f"CREATE DATABASE {name}")
        try:
            yield urlsplit(server)._replace(path=f"/{name}").geturl()
        finally:
            force = " WITH (FORCE)" if admin.vendor == "postgresql" else ""
            cursor.execute(f"DROP DATABASE {name}{force}")


@contextmanager
def process(*arguments: str) -> Iterator[subprocess.Popen[bytes]]:
    """Python, run in the background, and killed with all of its children."""
    child = subprocess.Popen([sys.executable, *arguments], start_new_session=True)
    try:
        yield child
    finally:
        with suppress(ProcessLookupError):
            os.killpg(child.pid, signal.SIGKILL)
        child.wait()


def until(condition: Callable[[], object], every: float = 0.01, timeout: float = 600) -> None:
    deadline = time.monotonic() + timeout
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError(f"still waiting after {timeout} s")
        time.sleep(every)


def seconds(action: Callable[[], object]) -> float:
    began = time.perf_counter()
    action()
    return time.perf_counter() - began

"""Each measurement has a process and a database of its own."""

import multiprocessing
import os
from concurrent.futures import ProcessPoolExecutor
from importlib import import_module

import django
from django.core.management import call_command

from benchmarks import scratch

Figures = dict[str, float]


def apart(server: str, module: str, *arguments: str) -> Figures:
    context = multiprocessing.get_context("spawn")
    with scratch.database(server) as url, ProcessPoolExecutor(1, context) as pool:
        return pool.submit(_measure, module, url, *arguments).result()


def _measure(module: str, url: str, *arguments: str) -> Figures:
    os.environ.update(DJANGO_SETTINGS_MODULE="benchmarks.settings", BENCHMARK_DATABASE=url)
    django.setup()
    call_command("migrate", verbosity=0)
    return dict(import_module(f"benchmarks.{module}").measure(url, *arguments))

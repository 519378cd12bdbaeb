"""Kills and pauses."""

import contextlib
import threading
import time

import psutil

from benchmarks.soak.deployment import WORKERS
from benchmarks.soak.night import after

_KILLED = ("scheduler", "triggerer", "api-server", "dag-processor", "worker")
_PAUSED = ("queue", "database", "triggerer:2")
# Longer than Airflow waits for a triggerer, so it wakes to find that another has its triggers.
_FROZEN_SECONDS = 28


def faults(night, is_over):
    """Victims are dealt from a deck, so every night meets every kind. Later decks are dealt more slowly."""
    rng, pace = night.rng, 1
    while pace == 1 or not is_over():
        for victim in rng.sample(_KILLED + _PAUSED, len(_KILLED + _PAUSED)):
            yield after(rng.uniform(6, 16) * pace)
            yield "a run to disturb", lambda: night.active_runs() or is_over()
            if pace > 1 and is_over():
                return
            (_kill if victim in _KILLED else _pause)(night, victim)
        pace = 4


def _kill(night, victim):
    if victim == "worker":
        victim = max(night.rng.sample(WORKERS, len(WORKERS)), key=lambda name: len(dbt_processes(night, name)))
    if victim in night.deployment.processes:
        night.deployment.kill(victim)
        night.note("kill", name=victim)


def _pause(night, victim):
    night.note("pause", name=victim)
    servers = {"queue": night.ministack.process, "database": night.postgres.process}
    family = _family(servers.get(victim) or night.deployment.processes[victim])
    _tell(family, "suspend")
    if victim in servers:
        try:
            time.sleep(night.rng.uniform(4, 10))
        finally:
            _tell(family, "resume")
    else:
        # Not in a story, since a person's request may be waiting for a lock that it holds.
        threading.Timer(_FROZEN_SECONDS, _tell, [family, "resume"]).start()
        night.begin("thaw", iter([after(_FROZEN_SECONDS)]))


def _family(process):
    with contextlib.suppress(psutil.NoSuchProcess):
        return [parent := psutil.Process(process.pid), *parent.children(recursive=True)]
    return []


def _tell(processes, action):
    for process in processes:
        with contextlib.suppress(psutil.NoSuchProcess):
            getattr(process, action)()


def dbt_processes(night, worker):
    found = []
    for process in _family(night.deployment.processes[worker]) if worker in night.deployment.processes else ():
        with contextlib.suppress(psutil.Error):
            found += [process] if any(word.endswith("/dbt") for word in process.cmdline()) else []
    return found


def held_on_a_worker(night, day):
    """The dbt process that is in the middle of this day's build, if a worker has started it."""
    ports = night.held_dbt_ports(day)
    for process in (each for worker in WORKERS for each in dbt_processes(night, worker)) if ports else ():
        with contextlib.suppress(psutil.Error):
            if any(each.laddr.port in ports for each in process.net_connections("tcp")):
                return process
    return None

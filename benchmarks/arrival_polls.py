"""What a poll costs as an arrival's history grows. It needs no Airflow: the store and the runs are held in memory."""

import json
import os
import random
import time
import tracemalloc
from itertools import islice
from types import SimpleNamespace

from s3fs import S3FileSystem

from dagwright.arrivals.config import ArrivalConfig
from dagwright.arrivals.dispatcher import Dispatcher
from dagwright.arrivals.scanner import History as RunHistory
from dagwright.arrivals.scanner import Scanner, sources_of
from dagwright.arrivals.state import Cursor, Fingerprints, spans_of

HOUR = 3600
ENDS = 1_767_225_600  # 2026-01-01
GAPS = 0.05
STEADY_POLLS = 20
ORDERS = {"strict": {}, "any": {"strict": False}, "any, rerun": {"strict": False, "rerun": True}}
LAYOUTS = {"file": "{{ ts_nodash }}.csv", "glob": "*{{ ts_nodash }}*.csv"}


def scanner_of(config, connect=None):
    return Scanner(config, sources_of(config, "", connect, None))


def verdict(met):
    return "met" if met else "MISSED"


def cpu_and_peak(action, rounds=1):
    """Milliseconds of CPU a round, and peak MiB. Tracing slows it, so it is done twice."""
    began = time.process_time()
    for _ in range(rounds):
        action()
    milliseconds = 1000 * (time.process_time() - began) / rounds
    tracemalloc.start()
    action()
    peak = tracemalloc.get_traced_memory()[1] / 2**20
    tracemalloc.stop()
    return milliseconds, peak


def growth(small, large):
    """Two results of `cpu_and_peak` side by side."""
    (few, low), (many, high) = small, large
    return f"{few:7.1f} {many:7.1f} ms {many / few:4.1f}x  {low:6.2f} {high:6.2f} MiB {high / low:4.1f}x"


class History:
    """Hourly partitions up to ENDS. The last has not come, and a seeded few never did. Strict has given those up."""

    def __init__(self, hours):
        self.begins = ENDS - hours * HOUR
        rng = random.Random(0)
        partitions = list(self.config("").grid.between(self.begins, ENDS - HOUR))
        self.gaps = [each for each in partitions if rng.random() < GAPS]
        self.names = {f"{each.start:%Y%m%dT%H%M%S}.csv" for each in set(partitions).difference(self.gaps)}
        self._all = spans_of(*partitions)

    def config(self, path, **options):
        return ArrivalConfig("0 * * * *", "UTC", self.begins, ENDS, (path,), **options)

    def cursor(self, config):
        cursor = Cursor.restore(None, config)
        cursor.closed = self._all - spans_of(*self.gaps)
        if config.strict:
            cursor.record_missed(spans_of(*self.gaps))
        return cursor

    def steady_poll(self, config, connect=None):
        """A function that polls as a trigger does, once the task has nothing left to do."""
        stored = {"cursor": self.cursor(config).dump()}
        store = SimpleNamespace(get=stored.get, set=stored.__setitem__)
        dispatcher = Dispatcher(scanner_of(config, connect), store, SimpleNamespace(is_paused=bool), None)
        dispatcher.catch_up()
        past = RunHistory(dispatcher.cursor, fingerprint=Fingerprints(store, config, dispatcher.cursor).of)
        scanner = scanner_of(config, connect)

        def poll():
            findings = scanner.poll(past, limit=1)
            assert not findings.has_work
            assert not findings.errors

        poll()
        return poll


def poll_costs(history, folder):
    folder.mkdir()
    for name in history.names:
        (folder / name).touch()
    os.utime(folder, (ENDS, ENDS))
    costs = {}
    for order, options in ORDERS.items():
        for layout, path in LAYOUTS.items():
            config = history.config(f"{folder}/{path}", **options)
            if not config.rerun:
                costs[f"first poll, {order}, {layout}"] = cpu_and_peak(
                    lambda config=config: scanner_of(config).poll(RunHistory(Cursor.restore(None, config))), 3
                )
            # Taking the fingerprints of ten years is slow, so it is done for one layout.
            if not config.rerun or layout == "file":
                costs[f"steady poll, {order}, {layout}"] = cpu_and_peak(history.steady_poll(config), STEADY_POLLS)
    costs["peer: list the folder"] = cpu_and_peak(lambda: os.listdir(folder))  # noqa: PTH208
    costs["floor: 1,000 file stats"] = cpu_and_peak(
        lambda: [os.stat(f"{folder}/{name}") for name in islice(history.names, 1000)]  # noqa: PTH116
    )
    return costs


def report_history(scratch, hours):
    histories = History(hours), History(10 * hours)
    small, large = (poll_costs(each, scratch / f"history_{each.begins}") for each in histories)
    print(f"{hours:,} hourly partitions against {10 * hours:,}, local files in one folder, {GAPS:.0%} missing")
    print("  CPU and peak memory (targets: at most 11x for a first poll, and 2x for a steady one)")
    for name in small:
        most = {"first": 11, "steady": 2}.get(name.split()[0])
        met = verdict(large[name][0] <= most * small[name][0]) if most else ""
        print(f"  {name:30}{growth(small[name], large[name])}  {met}")
    for order, options in ORDERS.items():
        sizes = [len(json.dumps(each.cursor(each.config("", **options)).dump())) for each in histories]
        print(f"  {f'cursor, {order}':30}{sizes[0]:7,} {sizes[1]:7,} bytes")


def report_requests(ministack, bucket, hours):
    s3 = S3FileSystem(endpoint_url=ministack.url, key="test", secret="test", skip_instance_cache=True)
    requests = []
    s3.s3.meta.events.register("before-send.s3", lambda **_: requests.append(1))

    def count(action, rounds=1):
        requests.clear()
        for _ in range(rounds):
            action()
        return len(requests) / rounds

    print("S3 requests for a steady poll, as the mean of 5 (target: at most 15, whatever the history)")
    print(f"  hours  missing  {'  '.join(f'{order:>10}' for order in ORDERS)}  peer: list everything")
    for size in (hours, 10 * hours):
        history, root = History(size), f"{bucket}/{size}"
        s3.pipe({f"{root}/{name}": b"data" for name in history.names}, batch_size=16)
        path = f"s3://{root}/{LAYOUTS['file']}"
        polls = (history.steady_poll(history.config(path, **options), lambda *_: s3) for options in ORDERS.values())
        counts = [count(poll, 5) for poll in polls]
        s3.invalidate_cache()
        whole = count(lambda root=root: s3.find(root))
        figures = "  ".join(f"{each:10.1f}" for each in counts)
        print(f"  {size:5}  {len(history.gaps):7}  {figures}  {whole:21.0f}  {verdict(max(counts) <= 15)}")

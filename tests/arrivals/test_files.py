import json
import os
import sys
import time
from datetime import datetime, timezone
from pathlib import Path
from types import SimpleNamespace

import fsspec
import pytest
from fsspec.implementations.local import LocalFileSystem
from s3fs import S3FileSystem

from dagwright.arrivals.scanner import History
from dagwright.arrivals.state import Cursor
from tests.arrivals.world import DAY, World, at, march

TREE = [
    "2026-03-01.csv",
    "2026-03-01/a.csv",
    "2026-03-01/b.json",
    "2026-03-01/_SUCCESS",
    "2026-03-01/.a.csv.Xq3z",
    "2026-03-01/.hidden.csv",
    "2026-03-01/c.csv.part",
    "2026-03-01/deep/er/d.csv",
    "2026-03-01/_temporary/0/e.csv",
    "2026-03-011/other.csv",
    "2026/02/28.csv",
    "eu_20260301 ü.csv",
    "us_20260301 ü.csv",
    "us_20260302 ü.csv",
]
WHOLE_FOLDER = ["2026-03-01/_SUCCESS", "2026-03-01/a.csv", "2026-03-01/b.json", "2026-03-01/deep/er/d.csv"]


class Bucket:
    def __init__(self, ministack, name):
        self.client = ministack.client("s3")
        self.client.create_bucket(Bucket=name)
        self.name = name
        self.url = f"s3://{name}"
        self.requests = 0
        self.file_system = S3FileSystem(endpoint_url=ministack.url, key="test", secret="test", skip_instance_cache=True)
        self.file_system.s3.meta.events.register("before-send.s3", self._count)

    def _count(self, **_):
        self.requests += 1

    def put(self, *keys, body=b"data"):
        for key in keys:
            self.client.put_object(Bucket=self.name, Key=key, Body=body)

    def world(self, folder, *paths, **config):
        world = World(folder, paths=tuple(f"{self.url}/{path}" for path in paths), **config)
        world.connect = lambda *_: self.file_system
        return world


@pytest.fixture
def bucket(ministack):
    return Bucket(ministack, f"arrivals-{time.time_ns()}")


@pytest.fixture(scope="module", params=["local", "s3", "memory"])
def tree(request, tmp_path_factory, ministack):
    """The same files in each kind of store: their root, and what connects to it."""
    if request.param == "s3":
        bucket = Bucket(ministack, f"arrivals-{time.time_ns()}")
        bucket.put("in/2026-03-01/", *(f"in/{name}" for name in TREE))
        return f"{bucket.url}/in", bucket.file_system
    if request.param == "memory":
        fsspec.filesystem("memory").pipe({f"/arrivals/{name}": b"data" for name in TREE})
        return "memory://arrivals", fsspec.filesystem("memory")
    world = World(tmp_path_factory.mktemp("tree"))
    world.land(*TREE)
    return str(world.folder), None


@pytest.mark.parametrize(
    ("paths", "files"),
    [
        (["{{ ds }}.csv"], ["2026-03-01.csv"]),
        (["{{ ds }}/*.csv"], ["2026-03-01/a.csv"]),
        (["{{ ds }}/[ab].*"], ["2026-03-01/a.csv", "2026-03-01/b.json"]),
        (["{{ ds }}/*"], WHOLE_FOLDER[:3]),
        (["{{ ds }}/*.part"], ["2026-03-01/c.csv.part"]),
        (["{{ ds }}/**/*.csv"], ["2026-03-01/a.csv", "2026-03-01/deep/er/d.csv"]),
        (["{{ ds }}"], WHOLE_FOLDER),
        (["{{ ds }}/"], WHOLE_FOLDER),
        (["??_{{ ds_nodash }} ü.csv"], ["eu_20260301 ü.csv", "us_20260301 ü.csv"]),
        (["{{ data_interval_start.subtract(days=1).strftime('%Y/%m/%d') }}.csv"], ["2026/02/28.csv"]),
        (["{{ ds }}/*.csv", "{{ ds }}/_SUCCESS"], ["2026-03-01/a.csv", "2026-03-01/_SUCCESS"]),
        (["{{ ds }}/*.csv", "{{ ds }}/_DONE"], None),
        (["{{ ds }}/*.parquet"], None),
        (["{{ ds }}/c.csv*"], None),
    ],
)
def test_all_stores_match_alike(tree, tmp_path, paths, files):
    root, file_system = tree
    world = World(tmp_path, paths=tuple(f"{root}/{path}" for path in paths), ends=at("2026-03-02"))
    world.connect = lambda *_: file_system
    world.step()
    assert world.findings.errors == []
    assert [run.conf["files"] for run in world.made] == ([[f"{root}/{file}" for file in files]] if files else [])


def test_brackets_in_a_folder_name_are_no_glob(tmp_path):
    world = World(tmp_path / "[old] data")
    world.land(*march(1))
    assert world.step() == march(1)
    world.edit(paths=(f"{world.folder}/{{{{ ds }}}}.csv",))
    world.land(*march(2))
    assert world.step() == march(2)


def test_links_are_followed_but_not_in_circles(tmp_path):
    world = World(tmp_path, paths=("{{ ds }}/**/*.csv",))
    world.land("real/a.csv")
    (tmp_path / "2026-03-01").symlink_to("real")
    (tmp_path / "real/loop").symlink_to(".")
    (tmp_path / "real/dangling.csv").symlink_to("nowhere")
    world.step()
    assert world.made[0].conf["files"] == [f"{tmp_path}/2026-03-01/a.csv"]


def test_a_wildcard_that_matches_only_a_folder_says_so(tree, tmp_path):
    root, file_system = tree
    world = World(tmp_path, paths=(f"{root}/{{{{ ds }}}}/d*",))
    world.connect = lambda *_: file_system
    assert world.step() == []
    assert world.reasons["2026-03-01"].endswith(
        "2026-03-01/deep is a folder, so end the path with / for the files in it"
    )


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such a name")
def test_a_name_that_is_not_utf_8_is_named(tmp_path):
    world = World(tmp_path, paths=("{{ ds }}*",), strict=False)
    world.land(os.fsdecode(b"2026-03-01_M\xfcller.csv"), "2026-03-02.csv")
    assert world.step() == march(2)
    assert world.findings.errors == [f"the name of {tmp_path}/2026-03-01_M\\xfcller.csv is not UTF-8: rename it"]


class Sftp(LocalFileSystem):
    """As over SFTP, a listing describes a link, and `info` its target."""

    protocol = "sftp"

    def ls(self, path, detail):
        return [
            {"name": str(each), "type": "link", "size": 1} if each.is_symlink() else self.info(str(each))
            for each in Path(path).iterdir()
        ]

    @classmethod
    def _strip_protocol(cls, path):
        return path.removeprefix("sftp://host")


@pytest.mark.parametrize("path", ["{{ ds }}", "{{ ds }}/*.csv", "{{ ds }}*/a.csv", "{{ ds }}/**/*.csv"])
def test_remote_links_are_followed(tmp_path, path):
    world = World(tmp_path, paths=(f"sftp://host{tmp_path}/{path}",), rerun=True)
    world.connect = lambda *_: Sftp()
    world.land("target.txt", "real/.keep")
    for link, target in {
        "2026-03-01": "real",
        "real/a.csv": "../target.txt",
        "real/loop": ".",
        "real/b.csv": "?",
    }.items():
        (tmp_path / link).symlink_to(target)
    world.step()
    assert world.made[0].conf["files"] == [f"sftp://host{tmp_path}/2026-03-01/a.csv"]
    world.land("target.txt", text="corrected")
    assert world.step() == ["2026-03-01__again_1"]


class Blobs:
    """Answers as adlfs does: nothing for a missing container, and a list for a folder that is also a blob."""

    service_client = SimpleNamespace(account_name="acme")
    names = ("landing/in", "landing/in/2026-03-01", "landing/in/2026-03-01/a.csv")
    clear_instance_cache = invalidate_cache = staticmethod(lambda: None)

    def exists(self, container):
        return container == "landing"

    def find(self, path, prefix, detail):
        found = {name: {"type": "file", "size": 1} for name in self.names if name.startswith(f"{path}/{prefix}")}
        return [path] if path in self.names else found


@pytest.mark.parametrize(
    ("root", "conn_id", "error"),
    [
        ("abfs://landing", "lake", None),
        ("az://other@landing", "other", None),
        ("abfss://landing@acme.dfs.core.windows.net", "lake", None),
        ("wasbs://landing@acme.blob.core.chinacloudapi.cn", "lake", None),
        ("abfss://landing@rival.dfs.core.windows.net", "lake", "account rival, but the credentials are for acme"),
        ("abfs://lending", "lake", "The container lending does not exist"),
    ],
)
def test_azure(tmp_path, root, conn_id, error):
    world = World(tmp_path, paths=(f"{root}/in/{{{{ ds }}}}/*.csv",), conn_id="lake", give_up_after=0)
    world.connect = lambda *key: {("abfs", conn_id): Blobs()}[key]
    world.step()
    if error:
        assert not world.late
        assert world.findings.errors[0].endswith(error)
    else:
        assert [run.conf["files"] for run in world.made] == [[f"{root.replace('other@', '')}/in/2026-03-01/a.csv"]]
        assert world.findings.errors == []


def test_an_empty_object_settles_and_is_reported_when_it_is_filled(bucket, tmp_path):
    world = bucket.world(tmp_path, "{{ ds }}.csv", settle=5, settle_objects=False, ends=at("2026-03-02"))
    bucket.put("2026-03-01.csv", body=b"")
    assert world.step() == []
    world.now += 5
    assert world.step() == march(1)
    world.now += DAY
    bucket.put("2026-03-01.csv")
    world.step()
    assert world.dispatcher.alarms[0].startswith("2026-03-01 may be incomplete")


def settling(folder, **config):
    world = World(folder, settle=5, ends=at("2026-03-02"), give_up_after=0, **config)
    world.now = time.time() + 1
    return world


def test_a_growing_file_starts_nothing_and_is_not_given_up(tmp_path):
    world = settling(tmp_path)
    for size in range(1, 5):
        world.land("2026-03-01", text="x" * size)
        # As `cp -p` and rsync do.
        os.utime(tmp_path / "2026-03-01.csv", (0, 0))
        assert world.step() == []
        assert world.reasons["2026-03-01"].endswith("2026-03-01.csv must stay unchanged for 5 s")
        world.now += 3
    assert not world.late
    world.now = world.findings.settles_at
    assert world.step() == march(1)


def test_an_old_file_needs_no_second_poll(tmp_path):
    world = settling(tmp_path)
    world.land(*march(1))
    world.now += 60
    assert world.step() == march(1)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux tells how a file was opened")
def test_a_stalled_writer_starts_nothing(tmp_path):
    world = settling(tmp_path)
    world.now += 3600
    with (tmp_path / "2026-03-01.csv").open("w") as file:
        file.write("half")
        file.flush()
        assert world.step() == []
        assert world.reasons["2026-03-01"].endswith(f"is open for writing in process {os.getpid()}")
    with (tmp_path / "2026-03-01.csv").open():
        assert world.step() == march(1)


def test_files_that_wait_for_something_else_are_not_checked_for_writers_at_each_poll(tmp_path, monkeypatch):
    world, searches = settling(tmp_path), []
    world.condition = lambda partition: False
    world.edit(give_up_after=None)
    world.land(*march(1))
    world.now += 3600
    monkeypatch.setattr("psutil.process_iter", lambda _: searches.append(1) or [])
    scanner, history = world.scanner(), History(Cursor.restore(None, world.config))
    for _ in range(3):
        assert not scanner.poll(history).has_work
    assert len(searches) == 1


@pytest.mark.parametrize("action", ["skip", "replay"])
def test_a_writer_that_goes_on_after_the_run_is_reported_until_someone_acts(tmp_path, action):
    world = settling(tmp_path)
    world.land("2026-03-01", text="half")
    world.now += 10
    assert world.step() == march(1)
    world.land("2026-03-01", text="HALF")
    assert (world.step(), world.dispatcher.alarms) == ([], [])
    world.land("2026-03-01", text="half, and the rest")
    assert world.step() == []
    (alarm,) = world.dispatcher.alarms
    assert alarm.startswith("2026-03-01 may be incomplete")
    world.now += DAY
    world.step()
    assert (world.summary[0], world.dispatcher.alarms) == (alarm, [])
    world.ask(action, "2026-03-01")
    world.scan = None
    assert world.step() == ["2026-03-01__again_1"] * (action == "replay")
    assert alarm not in world.summary


def test_a_file_that_is_replaced_much_later_is_not_reported(tmp_path):
    world = settling(tmp_path)
    world.land(*march(1))
    world.now += 10
    assert world.step() == march(1)
    world.now += 3601
    world.land("2026-03-01", text="a longer correction")
    assert (world.step(), world.dispatcher.alarms) == ([], [])


def test_only_a_single_object_needs_no_settling(bucket, tmp_path):
    world = bucket.world(tmp_path, "{{ ds }}.parquet", strict=False, settle=5, settle_objects=False)
    bucket.put("2026-03-01.parquet", "2026-03-02.parquet/part-0.parquet")
    assert world.step() == march(1)
    world.now += 5
    assert world.step() == march(2)


def test_a_large_folder_is_read_again_only_when_it_may_have_changed(tmp_path, monkeypatch):
    monkeypatch.setattr("dagwright.arrivals.sources.storage._LARGE_FOLDER", 0.001)
    world = World(tmp_path, paths=("{{ ds }}*.csv",))
    scanner, history = world.scanner(), History(Cursor.restore(None, world.config))

    def due_after_landing(name, folder_time):
        world.land(name)
        os.utime(tmp_path, (folder_time, folder_time))
        return [Path(file).stem for due in scanner.poll(history).due for file in due.files]

    assert due_after_landing("other", 1) == []
    assert due_after_landing("2026-03-01a", 1) == []
    assert due_after_landing("another", 2) == ["2026-03-01a"]
    # The task acts on its polls, so after one that found work it trusts no earlier listing.
    assert due_after_landing("2026-03-01b", 2) == ["2026-03-01a", "2026-03-01b"]


def test_a_listing_over_new_year_leaves_out_the_rest_of_history(bucket, tmp_path, monkeypatch):
    find, prefixes = bucket.file_system.find, []
    monkeypatch.setattr(
        bucket.file_system,
        "find",
        lambda *path, **options: prefixes.append(options["prefix"]) or find(*path, **options),
    )
    world = bucket.world(tmp_path, "{{ ts_nodash }}.csv", cron="0 * * * *", begins=at("2020-01-01"), strict=False)
    world.now = at("2026-01-02")
    world.ask("skip", "2020-01-01", "2025-12-29")
    world.step()
    assert prefixes == ["2025123", "2026010"]


def test_a_backlog_settles_together_when_the_stores_clock_is_ahead(tmp_path):
    world = World(tmp_path, settle=5)
    world.land(*march(1, 2, 3))
    assert world.now < Path(tmp_path).stat().st_ctime
    assert world.step() == []
    world.now += 5
    assert world.step() == march(1, 2, 3)


@pytest.mark.parametrize(("strict", "rerun"), [(True, False), (False, False), (False, True)])
def test_requests_do_not_grow_with_finished_or_missing_partitions(bucket, tmp_path, strict, rerun):
    def requests_per_poll(days):
        first = at("2026-03-10") - days * DAY
        dates = [datetime.fromtimestamp(first + day * DAY, timezone.utc).date() for day in range(days)]
        bucket.put(*(f"{days}/{date}/a.csv" for date in dates[: days // 10]))
        world = bucket.world(tmp_path, f"{days}/{{{{ ds }}}}/*.csv", begins=first, strict=strict, rerun=rerun)
        assert len(world.step()) == days // 10
        bucket.requests = 0
        world.step()
        return bucket.requests

    assert requests_per_poll(30) == requests_per_poll(600) == 1 + rerun


@pytest.mark.parametrize(
    ("delay", "skipped", "requests_before_run"), [(1, False, [0]), (60, False, [2]), (1, True, [])]
)
def test_the_task_takes_the_triggers_word_while_it_holds(bucket, tmp_path, delay, skipped, requests_before_run):
    world = bucket.world(tmp_path, "{{ ds }}.csv")
    bucket.put("2026-03-01.csv")
    trigger = world.scanner()
    trigger.poll(History(Cursor.restore(None, world.config)), limit=1)
    world.take_state(trigger)
    world.now += delay
    if skipped:
        world.ask("skip", "2026-03-01")
    bucket.requests, requests = 0, []
    world.on_run = lambda _: requests.append(bucket.requests)
    world.step()
    assert requests == requests_before_run
    assert all(run.conf == {"files": [f"{bucket.url}/2026-03-01.csv"]} for run in world.made)


def test_what_is_handed_to_a_trigger_fits_into_mysql(tmp_path):
    world = World(tmp_path, cron="0 * * * *", paths=("{{ ts_nodash }}.csv",), begins=at("2026-01-01"), strict=False)
    world.edit(settle=5)
    world.land(
        *(f"2026{month:02}{day:02}T{hour:02}0000" for month in (1, 2) for day in range(1, 29) for hour in range(24))
    )
    world.now += 0.123456
    assert world.step() == []
    assert world.scan.files
    assert len(json.dumps(vars(world.scan))) <= 40_000


def test_a_replaced_object_reruns_only_if_its_content_differs(bucket, tmp_path):
    world = bucket.world(tmp_path, "{{ ds }}.csv", rerun=True)
    bucket.put("2026-03-01.csv")
    assert world.step() == march(1)
    bucket.put("2026-03-01.csv")
    assert world.step() == []
    bucket.put("2026-03-01.csv", body=b"DATA")
    assert world.step() == ["2026-03-01__again_1"]


@pytest.mark.parametrize("path", ["{{ ds }}.csv", "in/*/{{ ds }}.csv", "*_{{ ds }}.csv"])
def test_a_missing_bucket_is_an_error_and_gives_nothing_up(bucket, tmp_path, path):
    bucket.client.delete_bucket(Bucket=bucket.name)
    world = bucket.world(tmp_path, path, give_up_after=0, strict=False)
    world.step()
    assert not world.late
    assert bucket.requests == 1
    assert len(world.findings.errors) == 1
    assert "bucket does not exist" in world.findings.errors[0]

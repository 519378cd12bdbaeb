import uuid
from types import SimpleNamespace

import pytest
from cryptography.fernet import Fernet

from dagwright.offload import store as store_module
from dagwright.offload.queues import Refused
from dagwright.offload.store import Store


@pytest.fixture(params=["folder", "s3"])
def url(request, tmp_path, monkeypatch):
    if request.param == "folder":
        return f"{tmp_path}/é [1]/store"
    ministack = request.getfixturevalue("ministack")
    for name, value in ministack.env.items():
        monkeypatch.setenv(name, value)
    ministack.client("s3").create_bucket(Bucket=(bucket := uuid.uuid4().hex))
    return f"s3://{bucket}/jobs/"


def test_what_one_side_stores_the_other_reads_until_it_is_removed(url):
    ours, theirs = Store(url), Store(url)
    assert theirs.cancelled(["a"]) == set()
    ours.put("requests", "../a", "é\ud800")
    ours.put("results", "../a", "result")
    ours.cancel(["../a", "b"])
    assert (theirs.get("requests", "../a"), theirs.cancelled(["../a", "b", "c"])) == ("é\ud800", {"../a", "b"})
    ours.remove(["../a", "absent"], "requests")
    assert theirs.get("results", "../a") == "result"
    ours.remove(["../a"], "results", "cancelled")
    assert theirs.cancelled(["../a", "b"]) == {"b"}
    for kind in ("requests", "results"):
        with pytest.raises(Refused, match="the same store_url"):
            theirs.get(kind, "../a")


def test_only_one_claim_is_the_first_until_a_sweep(url):
    assert [Store(url).claim("job", each) for each in "aab"] == ["first", "same message", "other message"]
    Store(url).remove(["job"], "requests", "results", "cancelled")
    assert Store(url).claim("job", "b") == "other message"
    Store(url).sweep(seconds=-60)
    assert Store(url).claim("job", "b") == "first"


def test_a_sweep_spares_new_and_kept_files(url):
    store = Store(url)
    store.cancel(["old", "kept"])
    store.sweep()
    assert store.cancelled(["old", "kept"]) == {"old", "kept"}
    store.sweep(keep=["kept"], seconds=-60)
    assert store.cancelled(["old", "kept"]) == {"kept"}


def test_a_sweep_spares_the_users_files(tmp_path):
    store = Store(f"file://{tmp_path}")
    store.put("results", "a", "ours")
    (tmp_path / "results/theirs.csv").touch()
    store.sweep(seconds=-60)
    assert [file.name for file in tmp_path.glob("*/*")] == ["theirs.csv"]


def test_keys_can_be_rotated_and_a_wrong_one_is_named(tmp_path):
    old, new = (Fernet.generate_key().decode() for _ in range(2))
    Store(str(tmp_path), old).put("requests", "a", "private")
    assert Store(str(tmp_path), f"{new}, {old}").get("requests", "a") == "private"
    for key in (new, None):
        with pytest.raises(Refused, match="the same store_key"):
            Store(str(tmp_path), key).get("requests", "a")
    with pytest.raises(Refused, match="must be a Fernet key"):
        Store(str(tmp_path), "hunter2")


@pytest.mark.parametrize(
    "url", ["", "relative/folder", "s3://", "ftp://me:hunter2@127.0.0.1/x", "zip::s3://bucket", "s3://a::file:///"]
)
def test_an_unusable_url_is_explained(url):
    with pytest.raises(Refused, match="store_url must be") as caught:
        Store(url)
    assert "hunter2" not in str(caught.value)


def test_a_bucket_that_only_a_request_names_gets_no_readable_result():
    written = []
    storage = SimpleNamespace(pipe=lambda contents: written.extend(contents.values()))
    with pytest.raises(Refused, match="STORE_URL for the worker"):
        Store("s3://theirs", None, storage, is_trusted=False).put("results", "a", "private")
    Store("s3://theirs", Fernet.generate_key().decode(), storage, is_trusted=False).put("results", "a", "private")
    assert [b"private" in each for each in written] == [False]


def test_workers_are_not_told_airflows_connection():
    assert Store("s3://my_aws@bucket/jobs/", filesystem=object()).url == "s3://bucket/jobs"


def test_the_store_has_a_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(store_module, "MAX_STORED_BYTES", 10)
    with pytest.raises(Refused, match="too large: 12 bytes"):
        Store(str(tmp_path)).put("requests", "a", "é" * 6)

"""The folders of `artifacts` and `state`, local or in object storage. A file there is replaced whole or not at all."""

from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from dagwright.common.files import write_atomically
from dagwright.compat.tasks import object_storage_path
from dagwright.dbt.run.artifacts import DOCS, Folder, KeptDocs, docs_checksum
from dagwright.language.extension import ArgumentError

_OBJECT_STORES = ("s3", "s3a", "gs", "gcs", "abfs", "abfss")


def check_location(key: str, location: str) -> None:
    scheme, is_url, rest = location.strip().partition("://")
    if not scheme:
        raise ArgumentError(f"'{key}' is empty. It must be a folder or a URL.", key)
    if is_url and scheme not in (*_OBJECT_STORES, "file"):
        raise ArgumentError(f"'{key}' must be a folder, or begin with s3://, gs:// or abfs://, not {scheme}://.", key)
    if is_url and ":" in rest.partition("/")[0].rpartition("@")[0]:
        raise ArgumentError(f"'{key}' must hold no password. Name a connection in '{key}_conn_id'.", key)


def folder_at(key: str, location: str, conn_id: str | None, base: Path) -> Folder:
    """`location` is the rendered value of `key`. A relative path starts at `base`."""
    check_location(key, location := location.strip())
    scheme, is_url, rest = location.partition("://")
    if not is_url or scheme == "file":
        return _LocalFolder(base / Path(unquote(rest) if is_url else location).expanduser())
    host, slash, path = rest.partition("/")
    # In Azure's own form of URL, the container stands where Airflow has the connection.
    in_url, _, bucket = ("", "", host) if host.endswith(".core.windows.net") else host.rpartition("@")
    url = f"{scheme}://{bucket}{slash}{path}".rstrip("/")
    if "@" in bucket and not conn_id:
        import fsspec

        return _Bucket(location, url, fsspec.core.url_to_fs(url)[0])
    # The path's own methods would go on with the machine's identity if the connection cannot be read.
    return _Bucket(location, url, object_storage_path(f"{scheme}://bucket", conn_id or in_url or None).fs)


def read_docs(kept: KeptDocs) -> bytes | None:
    """One page that needs no other file. None unless it is still the one that the task has kept.

    Another DAG may write to the same folder, and any task can push an XCom that names another DAG's.
    """
    page = folder_at("artifacts", kept.location, kept.conn_id, Path("/")).read(DOCS)
    return page if page is not None and docs_checksum(page) == kept.checksum else None


class _LocalFolder:
    def __init__(self, path: Path) -> None:
        self._path, self.location = path, str(path)

    def read(self, name: str) -> bytes | None:
        with suppress(FileNotFoundError):
            return (self._path / name).read_bytes()
        return None

    def write(self, name: str, content: bytes) -> None:
        (self._path / name).parent.mkdir(parents=True, exist_ok=True)
        write_atomically(self._path / name, content)

    def names(self, subfolder: str) -> list[str]:
        return [file.name for file in (self._path / subfolder).glob("[!.]*")]

    def remove(self, name: str) -> None:
        (self._path / name).unlink(missing_ok=True)


class _Bucket:
    def __init__(self, location: str, url: str, storage: Any) -> None:
        self.location, self._url, self._storage = location.rstrip("/"), url, storage

    def read(self, name: str) -> bytes | None:
        self._storage.invalidate_cache()
        with suppress(FileNotFoundError):
            return bytes(self._storage.cat_file(f"{self._url}/{name}"))
        return None

    def write(self, name: str, content: bytes) -> None:
        self._storage.pipe_file(f"{self._url}/{name}", content)

    def names(self, subfolder: str) -> list[str]:
        self._storage.invalidate_cache()
        with suppress(FileNotFoundError):
            return [path.rpartition("/")[2] for path in self._storage.ls(f"{self._url}/{subfolder}", detail=False)]
        return []

    def remove(self, name: str) -> None:
        with suppress(FileNotFoundError):
            self._storage.rm_file(f"{self._url}/{name}")

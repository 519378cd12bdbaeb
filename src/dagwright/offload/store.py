"""`store_url`: a folder or object storage for what a queue cannot carry. Airflow and the workers both use it.

Calls block, may come from any thread, and raise `Refused` or `Unavailable`, as a queue's do.
"""

import hashlib
import os
import re
import time
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Literal, get_args
from urllib.parse import unquote

from dagwright.common.files import write_atomically
from dagwright.offload.queues import CANCELLATION_SECONDS, QueueError, Refused, Unavailable, public_url

MAX_STORED_BYTES = 256 * 1024 * 1024

Kind = Literal["requests", "results", "cancelled"]
# Whether a job had been claimed before, and with which message.
Claim = Literal["first", "same message", "other message"]
# Only a sweep deletes these, as a duplicate may come after its job has ended.
_CLAIMS = "claimed"

_LIBRARIES = {"s3": "s3fs", "gs": "gcsfs", "gcs": "gcsfs", "abfs": "adlfs", "abfss": "adlfs", "az": "adlfs"}
# The second is what a writer leaves if it is killed.
_OUR_FILE = re.compile(r"[0-9a-f]{32}\.dagwright|\.dagwright-[0-9a-f]{32}")
# Shows a worker that a folder is the one that Airflow uses.
_MARK = ".dagwright-store"
_SET_OWN = "set AIRFLOW__DAGWRIGHT__STORE_URL for the worker."
# No request or result begins with a NUL.
_ENCRYPTED = b"\0fernet:"


class Store:
    """Holds a request, a result, a cancellation and a claim for each job's key.

    :param key: Fernet keys with commas between them. The first encrypts, and any decrypts.
    :param filesystem: The fsspec file system for object storage. By default it has the machine's own credentials.
    :param is_trusted: False if the URL comes from a message. Whoever sent that must not get to choose where data goes.
    """

    def __init__(self, url: str, key: str | None = None, filesystem: Any = None, *, is_trusted: bool = True) -> None:
        scheme, separator, rest = url.partition("://")
        self._fernet = fernet_of(key) if key else None
        self._files: _Folder | _Bucket
        self._may_write = True
        if not separator or scheme == "file":
            path = Path(unquote(rest) if separator else url).expanduser()
            if not path.is_absolute():
                raise Refused(f"store_url must be an absolute path or a URL such as s3://BUCKET/FOLDER, not {url!r}.")
            self.url, self._files = str(path), _Folder(path)
            if is_trusted:
                with suppress(OSError):
                    (path / "results").mkdir(parents=True, exist_ok=True)
                    (path / _MARK).touch()
            elif not os.path.isfile(path / _MARK):  # noqa: PTH113
                raise Refused(f"This worker has no store at {path}. Mount Airflow's there, or {_SET_OWN}")
        # After a "::", fsspec would take any other kind of URL.
        elif scheme in _LIBRARIES and rest.strip("/") and "::" not in rest:
            self._may_write = is_trusted or bool(key)
            # What stands before an @ is Airflow's connection, except in Azure's own form of URL.
            place = rest if ".core.windows.net" in rest else re.sub(r"^[^/]*@", "", rest)
            self.url = f"{scheme}://{place.rstrip('/')}"
            self._files = _Bucket(self.url, filesystem)
        else:
            schemes = ", ".join(f"{each}://" for each in _LIBRARIES)
            raise Refused(f"store_url must be a folder or begin with one of {schemes}, not {public_url(url)!r}.")

    def put(self, kind: Kind, key: str, text: str) -> None:
        self._check_may_write()
        content = text.encode(errors="surrogatepass")
        if len(content) > MAX_STORED_BYTES:
            raise Refused(f"It is too large: {len(content):,} bytes, and store_url takes {MAX_STORED_BYTES:,} at most.")
        with self._classified():
            stored = _ENCRYPTED + self._fernet.encrypt(content) if self._fernet else content
            self._files.write(kind, {_name(key): stored})

    def get(self, kind: Kind, key: str) -> str:
        with self._classified():
            try:
                content = self._files.read(kind, _name(key))
            except FileNotFoundError:
                raise Refused(
                    f"{self.url} has no {kind}/{_name(key)}. Airflow and its workers need the same store_url."
                ) from None
        if content.startswith(_ENCRYPTED):
            content = self._decrypted(content.removeprefix(_ENCRYPTED))
        try:
            return content.decode(errors="surrogatepass")
        except UnicodeDecodeError:
            raise Refused(f"{kind}/{_name(key)} in {self.url} is damaged.") from None

    def cancel(self, keys: Collection[str]) -> None:
        with self._classified():
            self._files.write("cancelled", {_name(key): b"cancelled" for key in keys})

    def cancelled(self, keys: Collection[str]) -> set[str]:
        with self._classified():
            names = self._files.existing("cancelled", [_name(key) for key in keys])
        return {key for key in keys if _name(key) in names}

    def claim(self, key: str, message_id: str) -> Claim:
        """Of all who claim one job, on whatever machine, only one is the first."""
        self._check_may_write()
        own = _name(message_id).encode()
        with self._classified():
            try:
                self._files.create(_CLAIMS, _name(key), own)
            except OSError:  # s3fs has no FileExistsError for this.
                with suppress(FileNotFoundError):
                    # It is empty while the first is writing it.
                    return "same message" if self._files.read(_CLAIMS, _name(key)) in (own, b"") else "other message"
                raise
        return "first"

    def remove(self, keys: Collection[str], *kinds: Kind) -> None:
        with self._classified():
            for kind in kinds:
                self._files.delete(kind, {_name(key) for key in keys})

    def sweep(self, keep: Collection[str] = (), seconds: float = CANCELLATION_SECONDS) -> None:
        """Delete what crashes left behind: our files that are older than `seconds`, but for the keys in `keep`."""
        kept, limit = {_name(key) for key in keep}, time.time() - seconds
        with self._classified():
            for kind in (*get_args(Kind), _CLAIMS):
                ours = {name for name in self._files.names(kind) - kept if _OUR_FILE.fullmatch(name)}
                self._files.delete(kind, {name for name in ours if self._written_at(kind, name) < limit})

    def _check_may_write(self) -> None:
        if not self._may_write:
            raise Refused(f"Only the request names the store {self.url}. To have the worker write there, {_SET_OWN}")

    def _written_at(self, kind: str, name: str) -> float:
        with suppress(FileNotFoundError):
            return self._files.written_at(kind, name)
        return float("inf")

    def _decrypted(self, token: bytes) -> bytes:
        if self._fernet:
            from cryptography.fernet import InvalidToken

            with suppress(InvalidToken):
                return bytes(self._fernet.decrypt(token))
        raise Refused(f"What is in {self.url} is encrypted. Airflow and its workers need the same store_key.")

    @contextmanager
    def _classified(self) -> Iterator[None]:
        try:
            yield
        except QueueError:
            raise
        except Exception as error:  # Each storage library has errors of its own.
            lasting = PermissionError | FileNotFoundError | FileExistsError | NotADirectoryError | ValueError
            is_lasting = isinstance(error, lasting) or type(error).__name__ == "NoCredentialsError"
            raise (Refused if is_lasting else Unavailable)(f"store_url {self.url}: {error}") from error


class _Folder:
    def __init__(self, path: Path) -> None:
        self._path = path

    def write(self, kind: str, contents: Mapping[str, bytes]) -> None:
        (self._path / kind).mkdir(parents=True, exist_ok=True)
        for name, content in contents.items():
            write_atomically(self._path / kind / name, content)

    def create(self, kind: str, name: str, content: bytes) -> None:
        (self._path / kind).mkdir(parents=True, exist_ok=True)
        with (self._path / kind / name).open("xb") as file:
            file.write(content)

    def read(self, kind: str, name: str) -> bytes:
        return (self._path / kind / name).read_bytes()

    def existing(self, kind: str, names: Sequence[str]) -> set[str]:
        # Listed, since NFS remembers for a while that a name was missing.
        return self.names(kind).intersection(names)

    def names(self, kind: str) -> set[str]:
        with suppress(FileNotFoundError):
            return set(os.listdir(self._path / kind))  # noqa: PTH208 (a Path for each file is slow)
        return set()

    def written_at(self, kind: str, name: str) -> float:
        return (self._path / kind / name).stat().st_mtime

    def delete(self, kind: str, names: set[str]) -> None:
        for name in names:
            (self._path / kind / name).unlink(missing_ok=True)


class _Bucket:
    def __init__(self, url: str, filesystem: Any) -> None:
        self._url = url
        try:
            import fsspec

            self._storage = filesystem or fsspec.core.url_to_fs(url, use_listings_cache=False)[0]
        except ImportError:
            raise Refused(f"store_url {url} needs a library: pip install {_LIBRARIES[url.split(':')[0]]}") from None
        except ValueError as error:
            raise Refused(f"store_url {url}: {error}") from error

    def write(self, kind: str, contents: Mapping[str, bytes]) -> None:
        self._storage.pipe({f"{self._url}/{kind}/{name}": content for name, content in contents.items()})

    def create(self, kind: str, name: str, content: bytes) -> None:
        self._storage.pipe_file(f"{self._url}/{kind}/{name}", content, mode="create")

    def read(self, kind: str, name: str) -> bytes:
        self._storage.invalidate_cache()
        return bytes(self._storage.cat_file(f"{self._url}/{kind}/{name}"))

    def existing(self, kind: str, names: Sequence[str]) -> set[str]:
        """Asks for all at once. A listing would take longer with every file."""
        self._storage.invalidate_cache()
        found = self._storage.cat_ranges([f"{self._url}/{kind}/{name}" for name in names], None, None)
        for each in found:
            if isinstance(each, BaseException) and not isinstance(each, FileNotFoundError):
                raise each
        return {name for name, each in zip(names, found, strict=True) if not isinstance(each, BaseException)}

    def names(self, kind: str) -> set[str]:
        self._storage.invalidate_cache()
        with suppress(FileNotFoundError):
            return {path.rpartition("/")[2] for path in self._storage.ls(f"{self._url}/{kind}", detail=False)}
        return set()

    def written_at(self, kind: str, name: str) -> float:
        return float(self._storage.modified(f"{self._url}/{kind}/{name}").timestamp())

    def delete(self, kind: str, names: set[str]) -> None:
        for name in names & self.names(kind) if len(names) > 1 else names:
            with suppress(FileNotFoundError):
                self._storage.rm_file(f"{self._url}/{kind}/{name}")


def _name(key: str) -> str:
    """A key comes from a message, so it is never a part of a path."""
    return f"{hashlib.sha256(key.encode(errors='replace')).hexdigest()[:32]}.dagwright"


def fernet_of(keys: str) -> Any:
    try:
        from cryptography.fernet import Fernet, MultiFernet

        return MultiFernet([Fernet(key.strip()) for key in keys.split(",")])
    except ImportError:
        raise Refused("store_key needs a library: pip install cryptography") from None
    except ValueError:
        raise Refused("store_key must be a Fernet key. Make one with: openssl rand -base64 32") from None

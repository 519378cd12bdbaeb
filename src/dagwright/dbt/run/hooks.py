"""Running only some of a project's on-run-start and on-run-end hooks.

dbt runs all of them in every process and has no switch for that. So it is given a mirror of the project: links to the
real files, beside a dbt_project.yml that has fewer hooks.
"""

import json
import os
import shutil
import tempfile
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import Any

import yaml

from dagwright.dbt.cache import cache_folder, digest, tidy
from dagwright.dbt.graph.model import RELATIONS, DbtNode, Graph, HookKind
from dagwright.dbt.project import SOURCE_FOLDERS, Project, read_project_file, source_folders

# dbt runs no hook unless something is selected. Selecting this ephemeral model builds nothing.
IDLE_MODEL = "dagwright_hooks"
_READ_BY_DBT = (".yml", ".yaml", ".sql", ".py", ".csv", ".md", ".dbtignore", ".env")

# dbt creates the schemas of the selected nodes before it runs the first hook, and hooks rely on that.
_CREATE_SCHEMAS = """
{% for id in IDS if execute and id in graph.nodes %}{% set node = graph.nodes[id] %}
{% if not adapter.check_schema_exists(node.database, node.schema) %}
{% do adapter.create_schema(api.Relation.create(database=node.database, schema=node.schema)) %}
{% endif %}{% endfor %}
"""


def folder_with_hooks(project: Project, graph: Graph, kinds: Collection[HookKind], *, idle: bool = False) -> Path:
    """Return what to pass as `--project-dir`. With `idle`, the project there also has `IDLE_MODEL`."""
    if not idle and all(hook.kind in kinds for hook in graph.hooks):
        return project.folder
    prelude = [_schema_hook(graph.nodes.values())] if idle else []
    root = _trimmed(project.folder, graph, kinds, prelude) | {"packages-install-path": "dbt_packages"}
    if idle:
        root["model-paths"] = [*source_folders(root, "model-paths"), IDLE_MODEL]
    mirrors = {"": (project.folder, root)}
    for file in sorted(project.packages_folder.glob("*/dbt_project.yml")):
        mirrors[f"dbt_packages/{file.parent.name}"] = (file.parent, _trimmed(file.parent, graph, kinds, prelude))

    # The mirror lasts, since dbt's saved parse remembers where seeds were.
    contents = [(place, *_linked(real, config)) for place, (real, config) in mirrors.items()]
    mirror = cache_folder("mirrors") / digest(contents)
    if mirror.exists():
        mirror.touch()
    else:
        _write(mirror, contents, idle)
        tidy(mirror.parent)
    return mirror


def _trimmed(folder: Path, graph: Graph, kinds: Collection[HookKind], prelude: list[str]) -> dict[str, Any]:
    config = read_project_file(folder)
    own = (hook for hook in graph.hooks if hook.package == config.get("name"))
    unwanted = {(hook.setting, hook.position) for hook in own if hook.kind not in kinds}
    for key in ("on-run-start", "on-run-end"):
        written = config.get(key) or []
        hooks = written if isinstance(written, list) else [written]
        config[key] = [hook for position, hook in enumerate(hooks) if (key, position) not in unwanted]
    if config["on-run-start"]:
        config["on-run-start"][:0] = prelude
    return config


def _schema_hook(nodes: Iterable[DbtNode]) -> str:
    one_per_schema = {
        (node.attributes.get("database"), node.attributes.get("schema")): node.unique_id
        for node in nodes
        if node.resource_type in RELATIONS and not node.is_ephemeral
    }
    return _CREATE_SCHEMAS.replace("IDS", json.dumps(list(one_per_schema.values())))


def _linked(folder: Path, config: dict[str, Any]) -> tuple[dict[str, Any], dict[str, str]]:
    """The mirror's settings, and where each of its links leads."""
    own = {"dbt_project.yml", "dbt_packages", "target", "logs"}
    readable = (each for each in folder.iterdir() if each.is_dir() or each.name.endswith(_READ_BY_DBT))
    links = {each.name: str(each) for each in sorted(readable) if each.name not in own}

    def inside(path: str) -> str:
        # Never an absolute path, since dbt would then write each compiled file over its source.
        if not os.path.normpath(path).startswith(".."):
            return path
        real = os.path.normpath(folder / path)
        links[name := f"outside_{digest(real)}"] = real
        return name

    settings = sorted(SOURCE_FOLDERS.keys() & config.keys())
    return config | {each: [inside(path) for path in source_folders(config, each)] for each in settings}, links


def _write(mirror: Path, contents: list[tuple[str, dict[str, Any], dict[str, str]]], idle: bool) -> None:
    draft = Path(tempfile.mkdtemp(dir=mirror.parent))
    for place, config, links in contents:
        (draft / place).mkdir(parents=True, exist_ok=True)
        (draft / place / "dbt_project.yml").write_bytes(yaml.safe_dump(config, sort_keys=False, encoding="utf-8"))
        for name, real in links.items():
            (draft / place / name).symlink_to(real)
    if idle:
        (draft / IDLE_MODEL).mkdir()
        (draft / IDLE_MODEL / f"{IDLE_MODEL}.sql").write_text(
            "{{ config(materialized='ephemeral', enabled=true, access='protected', contract={'enforced': false}) }}"
            "select 1 as id"
        )
    try:
        draft.rename(mirror)
    except OSError:
        shutil.rmtree(draft)
        # Another task may have been faster.
        if not mirror.exists():
            raise

"""What `fleet` times inside a process. Airflow's own processes have Airflow imported already, so that is not timed."""

import gc
import json
import os
import resource
import runpy
import sys
import time
from pathlib import Path
from types import SimpleNamespace

import airflow.dag_processing.dagbag
import airflow.providers.standard.operators.bash  # noqa: F401
from airflow.sdk import DAG

STARTING = "_AIRFLOW_PARSING_CONTEXT_DAG_ID"


def timed(call):
    began = time.process_time()
    result = call()
    return time.process_time() - began, result


def tasks_in(values):
    return sum(len(each.tasks) for each in values if isinstance(each, DAG))


def load(root, loader):
    found = {}
    if loader == "python":
        plain = runpy.run_path(f"{root}/plain.py")["load"]
        seconds, _ = timed(lambda: plain(found))
    else:
        function, folder = __import__(loader).load_yaml_dags, f"{root}/yaml"
        seconds, _ = timed(lambda: function(found, dags_folder=folder, defaults_config_path=folder))
    return seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024, tasks_in(found.values())


def migrate(root):
    from dagwright.migrate.project import migrate_paths

    seconds, diffs = timed(lambda: [each.diff("name") for each in migrate_paths([Path(root, "yaml")]).changes])
    return seconds, len(diffs)


def file_by_file(root, way, tasks):
    """The first listing, a later one, parsing one file, and starting one task."""
    import dagwright

    folder = Path(root, "yaml")
    files = sorted(folder.glob("*/*.yml"))
    sample = files[:: -max(1, len(files) // 10)]
    if way == "bundle":
        bundle = dagwright.YamlBundle(name="yaml", path=str(folder))
        listing, prepare = bundle.refresh, bundle.initialize

        def parse(file):
            return runpy.run_path(f"{bundle.path / file.relative_to(folder)}.py").values()
    else:
        importer, bundle = dagwright.YamlImporter(), SimpleNamespace(path=folder)
        listing, prepare = lambda: list(importer.list_dag_definitions(bundle)), lambda: None

        def parse(file):
            return importer.import_definition(
                next(importer.list_dag_definitions(SimpleNamespace(path=file))), bundle
            ).dags

    first, _, later = (timed(listing)[0] for _ in range(3))  # The second checks what the first wrote.
    parse(files[0])
    parsing, built = timed(lambda: [tasks_in(parse(file)) for file in sample])
    os.environ[STARTING] = files[-1].stem
    starting, started = timed(lambda: prepare() or tasks_in(parse(files[-1])))
    del os.environ[STARTING]
    assert {*built, started} == {tasks}, (built, started)
    return first, later, parsing / len(sample), starting


if __name__ == "__main__":
    results = []
    for name, *arguments in json.loads(sys.argv[1]):
        if results:
            gc.collect()
        results.append(globals()[name](*arguments))
    print(json.dumps(results))

from tests.commands.conftest import call  # noqa: F401


def test_a_folders_dags_are_joined_by_datasets_or_assets(folder, call):  # noqa: F811
    tasks = "{t: {operator: EMPTY, outlets: [s3://l/a]}}"
    folder.write("a.yml", f"a: {{schedule: '0 6 * * *', start_date: 2026-03-01, tasks: {tasks}}}")
    folder.write("b.yml", "b: {schedule: [s3://l/a], start_date: 2026-03-01, tasks: {t: {operator: EMPTY}}}")
    assert call("graph", "dags").stdout.splitlines() == ["○  a  0 6 * * *", "●  b  on s3://l/a"]

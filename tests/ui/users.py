"""The site's users. `python -m tests.ui.users` gives them to the FAB auth manager."""

from werkzeug.security import generate_password_hash

BASICS = {"Website", "Plugins", "My Profile"}
RUNS = {"DAG Runs", "Task Instances"}
EVERYTHING = BASICS | RUNS | {"XComs", "Task Logs", "ImportError"}
# What each may read, and what each may edit.
USERS = {
    "shop": (EVERYTHING | {"DAG:orders", "DAG:shared_shop"}, set()),
    "operator": (EVERYTHING | {"DAG:orders", "DAG:salaries", "Connections"}, {"DAG:orders", "DAG Runs"}),
    "reporter": (EVERYTHING | {"DAG:report"}, set()),
    "pauser": (EVERYTHING | {"DAGs"}, {"DAGs"}),
    "auditor": (BASICS | RUNS | {"DAGs", "Task Logs"}, set()),
    "analyst": (EVERYTHING - {"Task Logs"} | {"DAGs"}, set()),
    "lister": (EVERYTHING - RUNS | {"DAGs"}, set()),
    "newcomer": (BASICS, set()),
}


def password(user):
    return f"{user}-login"


def create():
    from airflow.providers.fab.auth_manager.cli_commands.utils import get_application_builder

    with get_application_builder() as builder:
        manager = builder.sm
        manager.bulk_sync_roles(
            {"role": name, "perms": [*(("can_read", each) for each in reads), *(("can_edit", each) for each in edits)]}
            for name, (reads, edits) in USERS.items()
        )
        for name in ("admin", *USERS):
            role = manager.find_role(name if name in USERS else "Admin") or manager.add_role("Admin")
            hashed = generate_password_hash(password(name), "pbkdf2:sha256:1")
            assert manager.add_user(name, name, "", f"{name}@example.com", role, hashed_password=hashed)


if __name__ == "__main__":
    create()

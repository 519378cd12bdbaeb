"""Makes the arrival timetable known to every Airflow process."""

from airflow.plugins_manager import AirflowPlugin

from dagwright.arrivals.timetable import ArrivalTimetable


class ArrivalsPlugin(AirflowPlugin):
    name = "dagwright_arrivals"
    timetables = [ArrivalTimetable]  # noqa: RUF012 (Airflow declares it as a list)

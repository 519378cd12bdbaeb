from datetime import timedelta

from dagwright.ui.wording import short_duration


def test_durations_have_two_units():
    seconds = (-1, 0.25, 59, 60, 3725, 90000)
    shown = [short_duration(timedelta(seconds=each)) for each in seconds]
    assert shown == ["0.00s", "0.25s", "59s", "1m", "1h 2m", "1d 1h"]

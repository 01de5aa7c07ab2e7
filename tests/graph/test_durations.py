from datetime import timedelta

import pytest

from workflows.graph import durations


@pytest.mark.parametrize(
    ("written", "seconds"),
    [
        *[("30s", 30), ("15m", 900), ("2h", 7200), ("3d", 259_200), ("3 days", 259_200)],
        *[("1.5h", 5400), (90, 90), (0.25, 0.25), (timedelta(minutes=1), 60), (0, 0)],
    ],
)
def test_a_duration_is_read_and_shown_without_loss(written, seconds):
    duration = durations.parse(written)
    assert duration == timedelta(seconds=seconds)
    assert durations.parse(durations.show(duration)) == duration


@pytest.mark.parametrize("written", ["soon", "3 months", "", True, None, -1, float("nan"), 1e30])
def test_anything_else_is_refused(written):
    with pytest.raises(ValueError, match="duration"):
        durations.parse(written)

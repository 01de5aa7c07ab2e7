"""Each class in these modules is one state in which an upgrade can find a run."""

from tests.upgrade.scenario import Scenario
from tests.upgrade.scenarios import (
    approvals,
    children,
    for_each,
    outside,
    people,
    repairs,
    rounds,
    steps,
    subjects,
    waits,
)

SCENARIOS = [
    value
    for module in (
        approvals,
        people,
        rounds,
        subjects,
        repairs,
        steps,
        waits,
        children,
        for_each,
        outside,
    )
    for value in vars(module).values()
    if isinstance(value, type) and issubclass(value, Scenario) and value is not Scenario
]
assert len({scenario.__name__ for scenario in SCENARIOS}) == len(SCENARIOS), "a name is used twice"

"""Random families of workflows that can be published.

Every expression is also valid Python, so that the test can evaluate it without the engine.
"""

from tests.validity.family import Family, edges

SMALL, LARGE = 100, 1000
AMOUNTS = [SMALL, 200, LARGE, 2000]
_LIMIT = 500

# Each workflow's name, and the first letter of its nodes' names.
_GENERATIONS = [("grandchild", "z"), ("child", "y"), ("flow", "x")]
_BAD_ENDINGS = {
    "step": ["failed"],
    "approval": ["rejected", "timed_out"],
    "task": ["timed_out"],
    "event": ["failed", "timed_out"],
    "workflow": ["rejected", "failed", "timed_out"],
}


def random_family(rng):
    documents = []
    depth = rng.choices([1, 2, 3], weights=[5, 4, 1])[0]
    for name, letter in _GENERATIONS[-depth:]:
        child = documents[-1]["name"] if documents else None
        documents.append(_Author(rng, name, letter, child).document())
    family = Family(documents)
    _add_distinct_from(rng, family)
    _add_ways_back(rng, family)
    _tolerate_before_second_approvals(family)
    _state_redo_above_approvals(rng, family)
    return family


class _Author:
    """Writes one document."""

    def __init__(self, rng, name, letter, child):
        self.rng = rng
        self.name = name
        self.letter = letter
        self.child = child
        self.is_outermost = name == "flow"
        self.has_subject = self.is_outermost and self.chance(0.8)
        self.nodes = {}
        self.above = {}
        self.in_races = set()  # no other node may follow these
        # Faults need several steps of one sort, so each document favours some sorts.
        self.pause_rate = rng.choice([0.1, 0.25, 0.7])
        self.edit_rate = rng.choice([0, 0.15, 0.5])
        self.flaky_rate = rng.choice([0.2, 0.4, 0.8])
        self.handling_rate = rng.choice([0.05, 0.1, 0.4])

    def chance(self, probability):
        return self.rng.random() < probability

    def document(self):
        for index, kind in enumerate(self._kinds()):
            if kind == "race":
                self._add_race(f"{self.letter}{index}")
            else:
                self._add(f"{self.letter}{index}", kind)
        document = {
            "name": self.name,
            # `line` tells which items of the outer for_each nodes a child run is about.
            "input": {"amount": {"type": "integer"}, "line": {"type": "integer", "default": 0}},
            "nodes": self.nodes,
        }
        if self.has_subject:
            document["subject"] = {"model": "testsite.Claim", "fields": ["amount"]}
        if self.chance(0.35):
            document["on_end"] = "validity.on_end"
        return document

    def _kinds(self):
        weights = {"step": 10, "approval": 4, "event": 2, "timer": 0.6, "choice": 1.4}
        weights |= {"task": 2, "race": 1.2}
        if self.child:
            weights["workflow"] = 0.7
        count = self.rng.randint(1, 5) if self.is_outermost else self.rng.randint(1, 3)
        kinds = self.rng.choices(list(weights), list(weights.values()), k=count)
        if self.is_outermost:
            kinds.insert(self.rng.randint(0, min(2, count)), "approval")
        if self.child:
            kinds.insert(self.rng.randint(0, len(kinds)), "workflow")
        if self.is_outermost and self.chance(0.85):
            kinds.append("step")
        return kinds

    def _add_race(self, name):
        between = [f"{name}{letter}" for letter in "abc"[: self.rng.choice([2, 2, 3])]]
        kinds = ["step", "step", "approval", "task", "event", "timer"]
        kinds += ["workflow"] if self.child else []
        shared = self._parents()
        for contender in between:
            parents = shared if self.chance(0.7) else self._parents()
            if self.chance(0.35):
                self._add(f"{contender}_lane", self.rng.choice(kinds), parents)
                self.in_races.add(f"{contender}_lane")
                parents = [f"{contender}_lane"]
            self._add(contender, self.rng.choice(kinds), parents)
            self.in_races.add(contender)
        need = self.rng.randint(1, len(between) - 1)
        self.nodes[name] = {"type": "race", "between": between, "need": need}
        self.in_races.add(name)
        for contender in between:
            self._add(f"{contender}_won", "step", [])
            self.nodes[f"{contender}_won"]["after"] = [f"{name}:{contender}"]

    def _add(self, name, kind, parents=None):
        node = {"type": kind}
        self.above[name] = set()
        for parent in self._parents() if parents is None else parents:
            option = "after" if self.chance(0.7) else "merge"
            node.setdefault(option, []).append(self._edge(parent))
            self.above[name] |= {parent, *self.above[parent]}
        if kind != "choice" and self.chance(0.15):
            node["when"] = f"{self._number(name)} {self.rng.choice('<>')} {_LIMIT}"
        if kind in ("step", "approval", "task", "workflow") and self.chance(0.15):
            node |= self._for_each(name)
        elif kind == "workflow" and self.chance(0.25):
            node["repeat_until"] = f"previous != None or {self._number(name)} > {_LIMIT}"
        options = {
            "step": self._step,
            "approval": self._approval,
            "task": self._task,
            "event": self._event,
            "timer": self._timer,
            "choice": self._choice,
            "workflow": self._workflow,
        }
        self.nodes[name] = node | options[kind](name, node)

    def _parents(self):
        """Mostly the latest node, since chains make deep runs."""
        names = [name for name in self.nodes if name not in self.in_races]
        if not names or self.chance(0.15):
            return []
        parents = {names[-1] if self.chance(0.7) else self.rng.choice(names)}
        if self.chance(0.3):
            parents.add(self.rng.choice(names))
        return sorted(parents)

    def _edge(self, name):
        parent = self.nodes[name]
        if parent["type"] == "choice" and self.chance(0.7):
            return f"{name}:{self.rng.choice(list(parent['cases']))}"
        endings = _BAD_ENDINGS.get(parent["type"], [])
        if parent.get("config", {}).get("pauses"):
            endings = [*endings, "timed_out"]
        if not endings or parent.get("hold_on_failure") or not self.chance(self.handling_rate):
            return name
        ending = self.rng.choice(endings)
        if self.chance(0.6):
            _tolerate(parent, ending)
        return f"{name}:{ending}"

    def _number(self, name):
        """An expression for an amount, from the values or from a result upstream."""
        sources = [each for each in sorted(self.above[name]) if _gives_a_number(self.nodes[each])]
        if sources and self.chance(0.4):
            source = self.rng.choice(sources)
            result = f"results['{source}']"
            return f"({result} if '{source}' in results and {result} != None else 0)"
        if self.has_subject and self.chance(0.75):
            return "subject['amount']"
        return "input['amount']"

    def _for_each(self, name):
        options = {"for_each": "[1, 2]"}
        if self.chance(0.6):
            short = self.rng.choice(["[1]", "[2]"])
            options["for_each"] = f"[1, 2] if {self._number(name)} > {_LIMIT} else {short}"
        if self.chance(0.3):
            options["max_parallel"] = 1
        if self.chance(0.3):
            options["keep_going"] = True
        return options

    def _step(self, name, node):
        config = {
            "outside": self.chance(0.5),
            "pauses": self.chance(self.pause_rate),
            "varies": self.chance(0.6),
            "reads": self.chance(0.15),
            "flaky": self.chance(self.flaky_rate),
        }
        options = {"handler": "validity.step"}
        if self.has_subject and self.chance(self.edit_rate):
            config["adds"] = self.rng.choice([7, 30, 600])
            config["reverts"] = self.chance(0.6)
        options["config"] = {key: value for key, value in config.items() if value}
        if self.chance(0.55):
            options["compensate"] = "validity.undo"
        if self.chance(0.55):
            options["redo"] = self.chance(0.6)
        if self.chance(0.15):
            options |= {"retries": 1, "retry_delay": "30m"}
        if self.chance(0.12):
            options["hold_on_failure"] = True
        elif self.chance(0.05):
            options["tolerate"] = ["failed"]
        if self.chance(0.15):
            options["atomic"] = False
        return options

    def _approval(self, name, node):
        options = {"approvers": "group:Approvers"}
        if self.chance(0.45):
            options["allow_send_back"] = True
        if self.chance(0.25):
            options["timeout"] = "3h"
        if self.chance(0.12):
            options |= {"quorum": 2, "veto": self.chance(0.5)}
        return options

    def _task(self, name, node):
        options = {"assignees": "group:Approvers", "fields": {"n": {"type": "integer"}}}
        if self.chance(0.6):
            options["redo"] = self.chance(0.7)
        if self.chance(0.25):
            options["timeout"] = "3h"
        return options

    def _event(self, name, node):
        options = {"event": name}
        if self.chance(0.4):
            options["key"] = self._number(name)
        if self.chance(0.4):
            options["timeout"] = "3h"
        return options

    def _timer(self, name, node):
        return {"delay": "1h"}

    def _choice(self, name, node):
        return {"cases": {"large": f"{self._number(name)} > {_LIMIT}", "small": "True"}}

    def _workflow(self, name, node):
        line = "input['line'] * 10 + item" if "for_each" in node else "input['line']"
        if "repeat_until" in node:
            line = "input['line'] * 10 + (1 if previous == None else 2)"
        return {"workflow": self.child, "input": {"amount": self._number(name), "line": line}}


def _gives_a_number(node):
    return node["type"] in ("step", "event") and "for_each" not in node


def _tolerate(node, ending):
    node["tolerate"] = sorted({*node.get("tolerate", ()), ending})


def _add_distinct_from(rng, family):
    for path in family.paths("approval"):
        for name in family.above(path):
            if (
                family.node((*path[:-1], name))["type"] in ("approval", "task")
                and rng.random() < 0.5
            ):
                family.node(path)["distinct_from"] = [name]


def _add_ways_back(rng, family):
    for path in family.paths("approval"):
        for name in family.above(path):
            node = family.node((*path[:-1], name))
            if (node["type"] == "approval" or node.get("redo")) and rng.random() < 0.5:
                family.node(path)["send_back_to"] = [name]


def _tolerate_before_second_approvals(family):
    """An approval can follow only a tolerated rejection or timeout, and cannot then be waived."""
    for approval in family.paths("approval"):
        holders = [approval[: depth + 1] for depth in range(len(approval))]
        for holder in holders:
            nodes = family.document(holder[:-1])["nodes"]
            for name in (holder[-1], *family.above(holder)):
                for parent, outcome in edges(nodes[name]):
                    if outcome in ("rejected", "timed_out"):
                        _tolerate(nodes[parent], outcome)
                        family.node(holder).pop("when", None)
                        family.node(approval).pop("when", None)


def _state_redo_above_approvals(rng, family):
    approvals = list(family.paths("approval"))
    sends_back = any(
        family.node(path).keys() & {"allow_send_back", "send_back_to"} for path in approvals
    )
    if not family.has_subject and not sends_back:
        return
    for step in (*family.paths("step"), *family.paths("task")):
        if any(family.is_upstream(step, of=approval) for approval in approvals):
            family.node(step).setdefault("redo", rng.random() < 0.6)

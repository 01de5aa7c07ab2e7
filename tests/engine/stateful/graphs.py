"""Random workflows that use every node type and option, and always pass the validator."""

from tests.support.runs import approval, event, step

ENDINGS = {
    "step": ["failed", "timed_out"],
    "approval": ["rejected", "timed_out"],
    "event": ["failed", "timed_out"],
    "timer": [],
    "choice": [],
    "workflow": ["rejected", "failed", "timed_out"],
}


def random_family(rng):
    """Documents in the order to publish them: the last may run the others as children."""
    family = []
    for name in ("grandchild", "child", "flow")[rng.choice([0, 1, 1, 2]) :]:
        has_subject = name == "flow" and rng.random() < 0.7
        child = family[-1]["name"] if family else None
        nodes = _nodes(rng, rng.randint(2, 7 if name == "flow" else 3), has_subject, child)
        family.append({"name": name, "nodes": nodes})
        if has_subject:
            family[-1]["subject"] = {"model": "testsite.Claim", "fields": ["amount"]}
        if rng.random() < 0.5:
            family[-1]["on_end"] = "fuzz.tidy"
    _state_redo(rng, family)
    return family


def _state_redo(rng, family):
    """Any sub-workflow may hold an approval, or lie above one."""
    for document in family if len(family) > 1 else ():
        is_a_parent = {
            edge.partition(":")[0]
            for node in document["nodes"].values()
            for edge in (*node.get("after", ()), *node.get("merge", ()))
        }
        for name, node in document["nodes"].items():
            if "handler" in node and (name in is_a_parent or document["name"] != "flow"):
                node.setdefault("redo", rng.random() < 0.6)


def _nodes(rng, count, has_subject, child):
    amount = "subject.amount" if has_subject else "input.amount"
    nodes, above = {}, {}
    for name in (f"n{index}" for index in range(count)):
        node = _node(rng, amount, child)
        above[name] = set()
        for parent in rng.sample(sorted(nodes), min(len(nodes), rng.choice([0, 1, 1, 1, 2, 3]))):
            outcome = rng.choice(["", "", "", "", "success", *_outcomes(nodes[parent])])
            edge = f"{parent}:{outcome}" if outcome else parent
            node.setdefault(rng.choice(["after", "after", "merge"]), []).append(edge)
            above[name] |= {parent, *above[parent]}
            if outcome in ("failed", "rejected", "timed_out") and rng.random() < 0.5:
                nodes[parent].setdefault("tolerate", []).append(outcome)
        if above[name] and rng.random() < 0.4:
            read = rng.choice(sorted(above[name]))
            node["title"] = f"After {{results.{read}}}"
            if "for_each" in node:
                node["for_each"] = f"[1, 2] if '{read}' in results else [1]"
        nodes[name] = node
    _make_valid(rng, nodes, above)
    return nodes


def _node(rng, amount, child):
    kinds = ["step"] * 5 + ["approval"] * 3 + ["event", "timer", "choice"]
    kind = rng.choice(kinds + ["workflow"] * 3 * bool(child))

    def some(chance, **options):
        return {key: value for key, value in options.items() if rng.random() < chance}

    if kind == "choice":
        return {"type": kind, "cases": {"large": f"{amount} > 1000", "small": True}}
    options = some(0.15, when=f"{amount} > 1000")
    if kind in ("step", "approval", "workflow") and rng.random() < 0.25:
        items = rng.choice(["[1, 2]", f"[1, 2, 3] if {amount} > 1000 else [1]"])
        options |= {"for_each": items, **some(0.5, max_parallel=rng.choice([1, 2]))}
    match kind:
        case "step":
            options |= some(0.6, compensate="fuzz.undo", redo=rng.random() < 0.6)
            options |= some(0.15, retries=1, hold_on_failure=True, atomic=False)
            return step("fuzz.work", **options)
        case "approval":
            options |= some(0.4, timeout="2h", allow_send_back=True)
            options |= some(0.2, quorum=2, veto=False, remind_every="1h")
            return approval(rng.choice(["group:Managers"] * 4 + ["call:fuzz.people"]), **options)
        case "event":
            return event(**options, **some(0.4, timeout="2h", key="'order'"))
        case "timer":
            return {"type": kind, "delay": "1h", **options}
    return {"type": kind, "workflow": child, "input": {"amount": amount}, **options}


def _outcomes(node):
    if node.get("hold_on_failure"):
        return []
    return [*node.get("cases", ()), *ENDINGS[node.get("type", "step")]]


def _make_valid(rng, nodes, above):
    for name, node in nodes.items():
        if node.get("type") != "approval":
            continue
        for each in (nodes[other] for other in sorted({name, *above[name]})):
            if "handler" in each:
                each.setdefault("redo", rng.random() < 0.6)
            for edge in (*each.get("after", ()), *each.get("merge", ())):
                parent, _, outcome = edge.partition(":")
                if outcome in ("rejected", "timed_out"):
                    nodes[parent].setdefault("tolerate", []).append(outcome)
                    node.pop("when", None)

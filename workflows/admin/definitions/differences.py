from difflib import unified_diff
from itertools import islice

from workflows.graph import documents
from workflows.graph.structure import Graph

_KINDS = {"+": "added", "-": "removed", "@": "gap", " ": "same"}


def differences(old: Graph, new: Graph) -> list[tuple[str, str]]:
    """The lines of YAML that differ, with their neighbours, each as a kind and a text."""
    before, after = (documents.dump(each.document).splitlines() for each in (old, new))
    lines = islice(unified_diff(before, after, lineterm="", n=4), 3, None)  # past the file names
    return [(_KINDS[line[0]], "…" if line[0] == "@" else line[1:]) for line in lines]

"""Finding a workflow's version, and comparing two."""

import re
from difflib import SequenceMatcher

from django.http import Http404

from workflows.engine.core.versions import current_graph
from workflows.graph import documents
from workflows.graph.structure import Graph
from workflows.models import Definition, DefinitionVersion

_HEADING = re.compile(r" {0,2}[^ -]")  # an option of the workflow, a field or a node


def version_of(definition: Definition, number: str | None = None) -> DefinitionVersion:
    """By default, the one on which a run would start."""
    if number is None:
        return definition.versions.get(pk=current_graph(definition.name).digest)
    try:
        return definition.versions.get(number=int(number))
    except (ValueError, DefinitionVersion.DoesNotExist):
        raise Http404 from None


def differences(old: Graph, new: Graph) -> list[tuple[str, str]]:
    """The lines of YAML that differ, each as a kind and a text, under the name of their node."""
    before, after = (documents.dump(each.document).splitlines() for each in (old, new))
    lines: list[tuple[str, str]] = []
    for group in SequenceMatcher(None, before, after).get_grouped_opcodes(2):
        first = group[0][3]
        heading = next(at for at in range(first, -1, -1) if not at or _HEADING.match(after[at]))
        lines += [("same", "…")] if lines else []
        lines += [("same", after[heading])] if heading < first else []
        lines += [("same", "    …")] if heading + 1 < first else []
        for change, old_from, old_to, new_from, new_to in group:
            if change != "equal":
                lines += [("removed", line) for line in before[old_from:old_to]]
            kind = "same" if change == "equal" else "added"
            lines += [(kind, line) for line in after[new_from:new_to]]
    return lines

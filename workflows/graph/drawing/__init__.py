"""Pictures of a graph: an SVG that needs no script or stylesheet, and Mermaid text."""

from workflows.graph.drawing.flowchart import mermaid
from workflows.graph.drawing.picture import Mark, svg

__all__ = ["Mark", "mermaid", "svg"]

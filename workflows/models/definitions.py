from functools import lru_cache

from django.db import models
from django.utils.functional import cached_property
from django.utils.translation import gettext_lazy as _

from workflows import clock
from workflows.graph import limits
from workflows.graph.structure import FORMAT, Graph
from workflows.models.fields import DataField, ExactField


class Definition(models.Model):
    """A workflow's name, and the version on which new runs start."""

    name = ExactField(_("name"), max_length=limits.NAME, unique=True)
    current = models.ForeignKey(
        "DefinitionVersion", models.PROTECT, null=True, related_name="+", editable=False
    )

    class Meta:
        verbose_name = _("workflow")
        verbose_name_plural = _("workflows")
        default_permissions = ("add", "view")
        ordering = ("name",)

    def __str__(self) -> str:
        return str(self.name)


class DefinitionVersion(models.Model):
    """A checked document. It never changes: its key is the digest of its content."""

    digest = models.CharField(max_length=32, primary_key=True)
    definition = models.ForeignKey(Definition, models.PROTECT, related_name="versions")
    number = models.PositiveIntegerField(_("version"))
    document = DataField()  # with every option, so that no later default changes a live run
    format = models.PositiveSmallIntegerField(default=FORMAT)
    published_at = models.DateTimeField(_("published"), default=clock.now)
    published_by = models.TextField(_("published by"), blank=True)
    publisher = ExactField(max_length=255, null=True)  # their key

    class Meta:
        verbose_name = _("version")
        default_permissions = ()
        constraints = [
            models.UniqueConstraint(fields=["definition", "number"], name="workflows_one_number")
        ]

    def __str__(self) -> str:
        return f"{self.graph.name} v{self.number}"

    @cached_property
    def graph(self) -> Graph:
        return graph_of(self.digest)


@lru_cache(maxsize=128)
def graph_of(digest: str) -> Graph:
    """A digest names its content, so this cache is never stale."""
    version = DefinitionVersion.objects.get(pk=digest)
    if version.format > FORMAT:
        raise LookupError(f"Only a newer release can read format {version.format} of a workflow.")
    graph = Graph.load(version.document)
    graph.digest = digest
    return graph

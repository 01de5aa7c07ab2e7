import hashlib
import json
import uuid
from collections.abc import Iterable, Mapping
from itertools import islice
from typing import Any, TypeVar

from django.apps import apps
from django.db import IntegrityError
from django.db.models import Model
from django.utils.translation import gettext as _

from workflows.authoring import fields, subjects
from workflows.authoring.uploads import Uploads
from workflows.db.statements import Statement, is_atomic_anyway, reading_ahead
from workflows.db.transactions import atomically, intend_to_write
from workflows.engine.core import versions, watching
from workflows.engine.core.new_runs import add_run
from workflows.engine.core.unit_of_work import UnitOfWork
from workflows.engine.core.versions import stored_graph
from workflows.exceptions import Conflict, InvalidInput, NotAllowed, NotFound
from workflows.graph import limits
from workflows.graph.references import StoredFile
from workflows.graph.structure import Graph
from workflows.graph.values import as_text, scrub, vet_text
from workflows.models import Run
from workflows.models.subjects import label_of, references_to
from workflows.people import naming, persons
from workflows.people.directory import Directory

T = TypeVar("T")
Input = Mapping[str, Any] | None

_KEYED_RUNS = uuid.UUID("b7c0f6a2-5d0e-4c53-9f0b-6f1d3e8a2c47")
_name_queries: dict[str, list[Statement]] = {}  # by workflow: those that its next start may need


def start(
    name: str,
    input: Input = None,
    *,
    user: Any = None,
    subject: Any = None,
    idempotency_key: str | None = None,
) -> Run:
    """Record a new run for workers to pick up. It joins the caller's transaction.

    ``subject`` is a saved object or its primary key. A repeated ``idempotency_key`` returns the
    first run. Raises ``NotFound``, ``InvalidInput``, ``NotAllowed`` for an unsaved user, or
    ``Conflict`` if the key was used for something else or the subject has a live run already.
    """
    if subject is None and idempotency_key is None:
        return start_many(name, [input], user=user)[0]
    run_id, uploads = uuid.uuid4(), Uploads()
    if idempotency_key is not None:
        # The primary key is then the constraint that allows one run per key.
        key = vet_text(idempotency_key, _("The idempotency key"))
        run_id = uuid.uuid5(_KEYED_RUNS, json.dumps([vet_text(name, _("The name")), key]))

    def digest(graph: Graph) -> str:
        cleaned = fields.clean(graph.header.input, input, _("The input"), uploads)
        return _digest(cleaned, getattr(user, "pk", None), str(getattr(subject, "pk", subject)))

    def earlier() -> Run | None:
        """Judged by its own version: the workflow, or the subject, may have changed since."""
        run = Run.objects.filter(id=run_id).first() if idempotency_key else None
        if run and run.start_digest != digest(run.graph):
            message = _("This idempotency key was used with another input, subject or requester.")
            raise Conflict(message, code="key_reused")
        return run

    intend_to_write()
    if run := earlier():
        return run
    graph = stored_graph(name)
    columns = {"id": run_id, "start_digest": digest(graph), **origin(graph, user, subject)}

    def work() -> Run:
        changes = UnitOfWork()
        run = new_run(changes, graph, input, columns, uploads)
        uploads.keep(changes, run.id, run.input)
        _bind_names([run], graph)
        changes.commit()
        return run

    try:
        return atomically(work)
    except IntegrityError:
        if run := earlier():  # the same key, twice at once
            return run
        raise subject_is_taken() from None


def start_many(name: str, inputs: Iterable[Input], *, user: Any = None) -> list[Run]:
    """Start a run for each input, all or none, for up to 1,000 inputs.

    Raises as ``start`` does. ``InvalidInput.fields`` lists each refusal by its index.
    """
    inputs = bounded(inputs)
    uploads = [Uploads() for _input in inputs]

    def work() -> list[Run]:
        changes, graph = UnitOfWork(), stored_graph(name)
        columns = origin(graph, user)
        runs, refusals = [], {}
        for index, each in enumerate(inputs):
            try:
                runs.append(new_run(changes, graph, each, columns, uploads[index]))
            except InvalidInput as error:
                if len(inputs) == 1:
                    raise
                refusals[str(index)] = [str(error)]
        if refusals:
            faults = " ".join(f"[{index}] {message}" for index, [message] in refusals.items())
            raise InvalidInput(scrub(_("No run was started. %s") % faults), fields=refusals)
        for run, files in zip(runs, uploads, strict=True):
            files.keep(changes, run.id, run.input)
        _bind_names(runs, graph)
        changes.commit()
        return runs

    with reading_ahead(_name_queries.get(name, []) if isinstance(name, str) else []):
        return work() if is_atomic_anyway() else atomically(work)


def _bind_names(runs: list[Run], graph: Graph) -> None:
    if runs:
        graphs = versions.family_graphs(graph, runs[0])
        naming.bind(runs, graphs, Directory())
        _name_queries[graph.name] = naming.queries_for_written_approvers(graphs)


def bounded(items: Iterable[T]) -> list[T]:
    found = list(islice(items, limits.BULK + 1))
    if len(found) > limits.BULK:
        message = _("A bulk call is limited to %s items.") % f"{limits.BULK:,}"
        raise InvalidInput(message, code="too_large")
    return found


def _requester(user: Any) -> dict[str, Any]:
    if user is None:
        return {}
    if getattr(user, "pk", None) is None:
        raise NotAllowed(_("The requester must be a saved user."))
    names = {"requester_username": user.get_username(), "requester_name": persons.name_of(user)}
    return {"requester_id": user._meta.pk.to_python(user.pk), **names}


def new_run(
    changes: UnitOfWork, graph: Graph, input: Input, columns: Mapping[str, Any], uploads: Uploads
) -> Run:
    """``columns`` say who asked, and what the run is about."""
    cleaned = fields.clean(graph.header.input, input, _("The input"), uploads)
    return add_run(changes, graph, cleaned, due_at=changes.now, **columns)


def origin(graph: Graph, user: Any, subject: Any = None) -> dict[str, Any]:
    """The columns that all runs of one call share. Raises as ``start`` does."""
    children = {"child_versions": versions.child_versions(graph)} if graph.children else {}
    return {**_requester(user), **_about(graph, subject), **children}


def live_key(workflow: str, subject_type: str | None, subject_id: str | None) -> str | None:
    return _digest(workflow, subject_type, subject_id) if subject_type else None


def subject_is_taken() -> Conflict:
    message = _("This object already has a live run of this workflow. Wait for it, or cancel it.")
    return Conflict(message, code="subject_in_use")


def _about(graph: Graph, given: Any) -> dict[str, Any]:
    declared = graph.header.subject
    if declared is None:
        if given is not None:
            raise InvalidInput(_('The workflow "%s" declares no subject.') % graph.name)
        return {}
    label = label_of(apps.get_model(declared.model))
    if isinstance(given, Model):
        given = None if given.pk is None else references_to(given).get(label)
    if given is None:
        raise InvalidInput(_("This workflow needs a saved %s as its subject.") % declared.model)
    instance = subjects.find(declared, vet_text(str(given), _("The subject's key"), 255))
    if instance is None:
        raise NotFound(_("The subject does not exist."))
    watching.watch(graph)
    copy = subjects.copy_of(declared, instance)
    return {
        "subject_type": label,
        "subject_id": str(instance.pk),
        "subject_name": scrub(str(instance), 500),
        "subject_values": copy.values,
        "subject_keys": copy.keys or None,
        "live_key": live_key(graph.name, label, str(instance.pk)),
    }


def _digest(*parts: Any) -> str:
    text = json.dumps(parts, sort_keys=True, default=_as_text)
    return hashlib.blake2b(text.encode(), digest_size=16).hexdigest()


def _as_text(value: Any) -> str:
    """A file that is sent again is the same file, though it gets another id."""
    return f"{value.name} {value.sha256}" if isinstance(value, StoredFile) else as_text(value)

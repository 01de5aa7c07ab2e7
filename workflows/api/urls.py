from django.urls import path, re_path

from workflows.api import approvals, definitions, delegations, docs, events, fields, runs

app_name = "api"

_endpoints = [
    path("runs/", runs.Runs.as_view(), name="runs"),
    path("runs/<id>/", runs.OneRun.as_view(), name="run"),
    path("runs/<id>/history/", runs.History.as_view(), name="history"),
    path("runs/<id>/comments/", runs.Comments.as_view(), name="comments"),
    path("runs/<id>/cancel/", runs.CancelRun.as_view(), name="cancel"),
    path("runs/<id>/resubmit/", runs.ResubmitRun.as_view(), name="resubmit"),
    path("runs/<id>/retry/", runs.RetryNode.as_view(), name="retry"),
    path("runs/<id>/set-result/", runs.SetNodeResult.as_view(), name="set-result"),
    path("runs/<id>/subject/<field>/", fields.SubjectFile.as_view(), name="subject-file"),
    path("files/<id>/", fields.OneFile.as_view(), name="file"),
    path("people/", fields.People.as_view(), name="people"),
    path("approvals/", approvals.Inbox.as_view(), name="approvals"),
    path("approvals/bulk/", approvals.DecideMany.as_view(), name="bulk"),
    path("approvals/<id>/", approvals.OneApproval.as_view(), name="approval"),
    path("approvals/<id>/approve/", approvals.ApproveRequest.as_view(), name="approve"),
    path("approvals/<id>/reject/", approvals.RejectRequest.as_view(), name="reject"),
    path("approvals/<id>/send-back/", approvals.SendRequestBack.as_view(), name="send-back"),
    path("approvals/<id>/complete/", approvals.CompleteTask.as_view(), name="complete"),
    path("approvals/<id>/claim/", approvals.ClaimRequest.as_view(), name="claim"),
    path("approvals/<id>/release/", approvals.ReleaseRequest.as_view(), name="release"),
    path("approvals/<id>/add-approver/", approvals.AddApprover.as_view(), name="add-approver"),
    path("approvals/<id>/reassign/", approvals.ReassignRequest.as_view(), name="reassign"),
    path("events/", events.Events.as_view(), name="events"),
    path("waits/", approvals.Waits.as_view(), name="waits"),
    path("delegations/", delegations.Delegations.as_view(), name="delegations"),
    path("delegations/<int:number>/", delegations.OneDelegation.as_view(), name="delegation"),
    path("definitions/", definitions.Definitions.as_view(), name="definitions"),
    path("definitions/<path:name>/", definitions.OneDefinition.as_view(), name="definition"),
]

urlpatterns = [
    path("", docs.Index.as_view(), name="index"),
    *_endpoints,
    path("schema/", docs.Schema.as_view(endpoints=_endpoints), name="schema"),
    path("docs/", docs.Docs.as_view(endpoints=_endpoints), name="docs"),
    re_path(r"^docs/(?P<file>[\w.-]+)$", docs.asset, name="asset"),
    re_path(r"", docs.Missing.as_view()),
]

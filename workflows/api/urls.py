from django.urls import path, re_path

from workflows.api.endpoints import (
    approval,
    decisions,
    definitions,
    delegations,
    docs,
    events,
    history,
    inbox,
    run,
    run_actions,
    runs,
    waits,
)

app_name = "api"

urlpatterns = [
    path("", docs.Index.as_view(), name="index"),
    path("runs/", runs.Runs.as_view(), name="runs"),
    path("runs/<id>/", run.OneRun.as_view(), name="run"),
    path("runs/<id>/history/", history.History.as_view(), name="history"),
    path("runs/<id>/comments/", history.Comments.as_view(), name="comments"),
    path("runs/<id>/cancel/", run_actions.CancelRun.as_view(), name="cancel"),
    path("runs/<id>/resubmit/", run_actions.ResubmitRun.as_view(), name="resubmit"),
    path("runs/<id>/retry/", run_actions.RetryNode.as_view(), name="retry"),
    path("runs/<id>/set-result/", run_actions.SetNodeResult.as_view(), name="set-result"),
    path("approvals/", inbox.Inbox.as_view(), name="approvals"),
    path("approvals/bulk/", decisions.DecideMany.as_view(), name="bulk"),
    path("approvals/<id>/", approval.OneApproval.as_view(), name="approval"),
    path("approvals/<id>/approve/", decisions.ApproveRequest.as_view(), name="approve"),
    path("approvals/<id>/reject/", decisions.RejectRequest.as_view(), name="reject"),
    path("approvals/<id>/send-back/", decisions.SendRequestBack.as_view(), name="send-back"),
    path("approvals/<id>/reassign/", decisions.ReassignRequest.as_view(), name="reassign"),
    path("events/", events.Events.as_view(), name="events"),
    path("waits/", waits.Waits.as_view(), name="waits"),
    path("delegations/", delegations.Delegations.as_view(), name="delegations"),
    path("delegations/<int:number>/", delegations.OneDelegation.as_view(), name="delegation"),
    path("definitions/", definitions.Definitions.as_view(), name="definitions"),
    path("definitions/<path:name>/", definitions.OneDefinition.as_view(), name="definition"),
    path("schema/", docs.Schema.as_view(), name="schema"),
    path("docs/", docs.Docs.as_view(), name="docs"),
    re_path(r"^docs/(?P<file>[\w.-]+)$", docs.asset, name="asset"),
    re_path(r"", docs.Missing.as_view()),
]

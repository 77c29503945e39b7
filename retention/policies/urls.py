from django.urls import path

from retention.policies import api
from retention.policies.views import actions, editor, exposure, policies

app_name = "policies"
urlpatterns = [
    path("policies/", policies.policy_list, name="list"),
    path("policies/rules/", policies.rules, name="rules"),
    path("policies/new/", editor.edit_policy, name="new"),
    path("policies/editor/preview/", editor.draft_preview, name="draft_preview"),
    path("policies/editor/schedule/", editor.draft_schedule, name="draft_schedule"),
    path("policies/editor/queues/", editor.queue_options, name="queue_options"),
    path("policies/editor/types/", editor.type_options, name="type_options"),
    path("policies/editor/overlaps/", editor.draft_overlaps, name="draft_overlaps"),
    path("policies/<int:pk>/", policies.policy_detail, name="detail"),
    path("policies/<int:pk>/preview/", policies.policy_preview, name="preview"),
    path("policies/<int:pk>/edit/", editor.edit_policy, name="edit"),
    path("policies/<int:pk>/run/", actions.run, name="run"),
    path("policies/<int:pk>/renew/", actions.renew, name="renew"),
    path("policies/<int:pk>/protect/", actions.protect, name="protect"),
    path("policies/<int:pk>/enable/", actions.enable, name="enable"),
    path("policies/<int:pk>/disable/", actions.disable, name="disable"),
    path("policies/<int:pk>/delete/", actions.delete, name="delete"),
    path("requests/<int:request_id>/exposure/", exposure.request_exposure, name="exposure"),
]
api_urlpatterns = [
    path("policies/", api.PolicyList.as_view(), name="policies"),
    path("policies/<int:pk>/", api.PolicyDetail.as_view(), name="policy"),
    path("policies/<int:pk>/preview/", api.PolicyPreview.as_view(), name="policy_preview"),
    path("policies/<int:pk>/run/", api.PolicyRun.as_view(), name="policy_run"),
    path("policies/<int:pk>/renew/", api.PolicyRenewal.as_view(), name="policy_renew"),
]

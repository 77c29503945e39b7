from django.urls import path

from retention.policies.pages import actions, editor, exposure, holds, policies, safeguards

app_name = "policies"
urlpatterns = [
    path("policies/", policies.policy_list, name="list"),
    path("policies/rules/", policies.rules, name="rules"),
    path("policies/new/", editor.new_policy, name="new"),
    path("policies/editor/preview/", editor.draft_preview, name="draft_preview"),
    path("policies/editor/schedule/", editor.draft_schedule, name="draft_schedule"),
    path("policies/editor/queues/", editor.queue_options, name="queue_options"),
    path("policies/<int:pk>/", policies.policy_detail, name="detail"),
    path("policies/<int:pk>/preview/", policies.policy_preview, name="preview"),
    path("policies/<int:pk>/edit/", editor.edit_policy, name="edit"),
    path("policies/<int:pk>/run/", actions.run, name="run"),
    path("policies/<int:pk>/renew/", actions.renew, name="renew"),
    path("policies/<int:pk>/enable/", actions.enable, name="enable"),
    path("policies/<int:pk>/disable/", actions.disable, name="disable"),
    path("policies/<int:pk>/delete/", actions.delete, name="delete"),
    path("requests/<int:request_id>/exposure/", exposure.request_exposure, name="exposure"),
    path("safeguards/", safeguards.safeguards_page, name="safeguards"),
    path("safeguards/edit/", safeguards.edit_safeguards, name="edit_safeguards"),
    path("holds/", holds.hold_list, name="holds"),
    path("holds/new/", holds.new_hold, name="new_hold"),
    path("holds/<int:pk>/", holds.hold_detail, name="hold"),
    path("holds/<int:pk>/effect/", holds.hold_effect, name="hold_effect"),
    path("holds/<int:pk>/rows/", holds.hold_rows, name="hold_rows"),
    path("holds/<int:pk>/ids.txt", holds.hold_ids, name="hold_ids"),
    path("holds/<int:pk>/release/", holds.release, name="release"),
]

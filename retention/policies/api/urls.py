from django.urls import path

from retention.policies.api import holds, policies, safeguards

urlpatterns = [
    path("policies/", policies.PolicyList.as_view(), name="policies"),
    path("policies/<int:pk>/", policies.PolicyDetail.as_view(), name="policy"),
    path("policies/<int:pk>/preview/", policies.PolicyPreview.as_view(), name="policy_preview"),
    path("policies/<int:pk>/run/", policies.PolicyRun.as_view(), name="policy_run"),
    path("policies/<int:pk>/renew/", policies.PolicyRenewal.as_view(), name="policy_renew"),
    path("safeguards/", safeguards.SafeguardsView.as_view(), name="safeguards"),
    path("holds/", holds.HoldList.as_view(), name="holds"),
    path("holds/<int:pk>/", holds.HoldDetail.as_view(), name="hold"),
    path("holds/<int:pk>/ids/", holds.HoldIds.as_view(), name="hold_ids"),
    path("holds/<int:pk>/release/", holds.HoldRelease.as_view(), name="hold_release"),
]

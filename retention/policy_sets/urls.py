from django.urls import path

from retention.policy_sets import api, views

app_name = "policy_sets"
urlpatterns = [
    path("policy-set/", views.overview, name="overview"),
    path("policy-set/policies.yaml", views.download, {"form": "yaml"}, name="yaml"),
    path("policy-set/policies.json", views.download, {"form": "json"}, name="json"),
    path("policy-set/upload/", views.upload, name="upload"),
    path("requests/<int:request_id>/policy-set/", views.request_exposure, name="exposure"),
]
api_urlpatterns = [
    path("policy-set/", api.PolicySet.as_view(), name="policy_set"),
    path("policy-set/plan/", api.PolicySetPlan.as_view(), name="policy_set_plan"),
]

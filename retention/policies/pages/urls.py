from django.urls import path

from retention.policies.pages import holds, policies, safeguards

app_name = "policies"
urlpatterns = [
    path("policies/", policies.policy_list, name="list"),
    path("policies/<int:pk>/", policies.policy_detail, name="detail"),
    path("safeguards/", safeguards.safeguards_page, name="safeguards"),
    path("holds/", holds.hold_list, name="holds"),
    path("holds/<int:pk>/", holds.hold_detail, name="hold"),
]

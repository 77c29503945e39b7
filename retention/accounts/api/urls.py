from django.urls import path

from retention.accounts.api import invitations, me, people

urlpatterns = [
    path("people/", people.People.as_view(), name="people"),
    path("people/<int:id>/", people.Person.as_view(), name="person"),
    path("people/<int:id>/grant/", people.Grant.as_view(), name="person-grant"),
    path("people/<int:id>/revoke/", people.Revoke.as_view(), name="person-revoke"),
    path("people/<int:id>/deactivate/", people.Deactivate.as_view(), name="person-deactivate"),
    path("people/<int:id>/reactivate/", people.Reactivate.as_view(), name="person-reactivate"),
    path("approvers/", people.Approvers.as_view(), name="approvers"),
    path("invitations/", invitations.Invitations.as_view(), name="invitations"),
    path("invitations/<int:id>/", invitations.Withdraw.as_view(), name="invitation"),
    path("invitations/<int:id>/resend/", invitations.Resend.as_view(), name="invitation-resend"),
    path("me/", me.Me.as_view(), name="me"),
    path("me/tokens/", me.Tokens.as_view(), name="tokens"),
    path("me/tokens/<int:id>/", me.RevokeToken.as_view(), name="token"),
]

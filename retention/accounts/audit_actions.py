from django.utils.translation import gettext_lazy as _

from retention.accounts.models import Invitation, Token, User
from retention.audit.actions import Action, Subject

CREATE = Action("account.create", _("%(actor)s created the account %(subject)s"))
DEACTIVATE = Action("account.deactivate", _("%(actor)s deactivated %(subject)s"))
REACTIVATE = Action("account.reactivate", _("%(actor)s reactivated %(subject)s"))
GRANT = Action("account.grant", _("%(actor)s granted roles to %(subject)s"))
REVOKE = Action("account.revoke", _("%(actor)s revoked roles from %(subject)s"))

SIGN_IN = Action("account.sign_in", _("%(actor)s signed in as %(subject)s"))
SIGN_OUT = Action("account.sign_out", _("%(actor)s signed out of %(subject)s"))

CHANGE_PASSWORD = Action("account.change_password", _("%(actor)s changed the password of %(subject)s"))
ASK_RESET = Action("account.ask_reset", _("%(actor)s asked for a password reset link for %(subject)s"))
RESET_SIGN_IN = Action("account.reset_sign_in", _("%(actor)s reset how %(subject)s signs in"))
ASK_EMAIL = Action("account.ask_email", _("%(actor)s asked to confirm an email address for %(subject)s"))
CHANGE_EMAIL = Action("account.change_email", _("%(actor)s set the email address of %(subject)s"))
ADD_TOTP = Action("account.add_totp", _("%(actor)s added an authenticator app to %(subject)s"))
REMOVE_TOTP = Action("account.remove_totp", _("%(actor)s removed the authenticator app from %(subject)s"))
RENEW_CODES = Action("account.renew_codes", _("%(actor)s made new recovery codes for %(subject)s"))
CONNECT_SSO = Action("account.connect_sso", _("%(actor)s connected single sign-on to %(subject)s"))

INVITE = Action("invitation.create", _("%(actor)s invited %(subject)s"))
RESEND = Action("invitation.resend", _("%(actor)s made a new invitation link for %(subject)s"))
WITHDRAW = Action("invitation.withdraw", _("%(actor)s withdrew the invitation for %(subject)s"))
ACCEPT = Action("invitation.accept", _("%(actor)s accepted the invitation for %(subject)s"))

ISSUE_TOKEN = Action("token.issue", _("%(actor)s made the API token %(subject)s"))
REVOKE_TOKEN = Action("token.revoke", _("%(actor)s revoked the API token %(subject)s"))


def about(user: User | None) -> Subject:
    return Subject("account", user.pk, user.username) if user else Subject("account")


def about_invitation(invitation: Invitation) -> Subject:
    return Subject("invitation", invitation.pk, invitation.name)


def about_token(token: Token) -> Subject:
    return Subject("token", token.pk, f"{token.label} ({token.user.username})", f"account:{token.user_id}")

"""The forms only collect. The services say what is acceptable."""

from typing import Any

from django import forms
from django.utils.html import format_html
from django.utils.translation import gettext_lazy as _

from retention.accounts.models import Role
from retention.accounts.roles import BASIC_ROLES, ROLE_POWERS, in_order
from retention.accounts.tokens import DEFAULT_DAYS, MAX_DAYS, MAX_LABEL_LENGTH
from retention.requests.forms import reason_field


def password_field(label: Any, autocomplete: str, help_text: Any = "", **attrs: Any) -> forms.CharField:
    widget = forms.PasswordInput({"autocomplete": autocomplete, **attrs})
    return forms.CharField(label=label, strip=False, help_text=help_text, widget=widget)


def code_field(help_text: Any = "", **attrs: Any) -> forms.CharField:
    widget = forms.TextInput({"autocomplete": "one-time-code", "inputmode": "numeric", **attrs})
    return forms.CharField(label=_("Code"), max_length=32, help_text=help_text, widget=widget)


def _role_choices(roles: list[str]) -> list[tuple[str, str]]:
    described = '<span>{}<br><small class="muted">{}</small></span>'
    return [(role, format_html(described, Role(role).label, ROLE_POWERS[role])) for role in roles]


class NewPasswordForm(forms.Form):
    password = password_field(
        _("New password"), "new-password", _("At least 12 characters. A few unrelated words work well.")
    )
    again = password_field(_("New password again"), "new-password")

    def clean_again(self) -> str:
        if self.cleaned_data["again"] != self.cleaned_data.get("password"):
            raise forms.ValidationError(_("The two passwords differ."))
        return self.cleaned_data["again"]


class EmailForm(forms.Form):
    email = forms.CharField(label=_("Email address"), widget=forms.EmailInput({"autocomplete": "email"}))


class LinkForm(forms.Form):
    link = forms.CharField(
        label=_("Your link"),
        help_text=_("Paste the whole link that you were given."),
        widget=forms.TextInput({"autocomplete": "off", "data-link-secret": True}),
    )


class FirstCodeForm(forms.Form):
    code = code_field(_("The six digits that the app shows now."))


class TokenForm(forms.Form):
    label = forms.CharField(
        label=_("What it is for"), max_length=MAX_LABEL_LENGTH, help_text=_("For example: nightly report.")
    )
    days = forms.IntegerField(
        label=_("Days until it expires"), initial=DEFAULT_DAYS, min_value=1, max_value=MAX_DAYS
    )


class InviteForm(forms.Form):
    name = forms.CharField(
        label=_("Name"),
        help_text=_("What they sign in with, and what the audit history calls them. It never changes."),
        widget=forms.TextInput({"autocomplete": "off", "autocapitalize": "none"}),
    )
    email = forms.CharField(
        label=_("Email address"),
        help_text=_("Their own. With single sign-on, the one by which the provider knows them."),
        widget=forms.EmailInput({"autocomplete": "off"}),
    )
    role = forms.ChoiceField(
        label=_("First role"),
        initial=Role.VIEWER,
        widget=forms.RadioSelect,
        choices=lambda: _role_choices(in_order(BASIC_ROLES)),
        help_text=_("Ask for other roles once they have accepted. Those need a second person."),
    )


class ReasonForm(forms.Form):
    reason = reason_field("")


class RolesForm(forms.Form):
    roles = forms.MultipleChoiceField(label=_("Roles"), widget=forms.CheckboxSelectMultiple)
    reason = reason_field(
        _("Needed when an approver has to agree. The audit history keeps it."), needed_at_times=True
    )

    def __init__(self, data: Any, *, offered: list[str]) -> None:
        super().__init__(data)
        self.fields["roles"].choices = _role_choices(offered)  # type: ignore[attr-defined]

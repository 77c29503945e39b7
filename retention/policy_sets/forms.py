from codecs import BOM_UTF8
from typing import Any

from django import forms
from django.core import signing
from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from retention.policy_sets.files import PolicyFile, read_file
from retention.policy_sets.syntax import MOST_BYTES
from retention.requests.forms import reason_field


class UploadForm(forms.Form):
    file = forms.FileField(
        label=gettext_lazy("Upload a file"),
        help_text=gettext_lazy("YAML or JSON."),
        required=False,
        allow_empty_file=True,
    )
    text = forms.CharField(
        label=gettext_lazy("Or paste it"),
        required=False,
        strip=False,
        widget=forms.Textarea({"rows": 14, "class": "mono", "spellcheck": "false", "wrap": "off"}),
    )
    # The file that a plan was shown for. A browser would alter its line ends, and cannot send it again.
    planned = forms.CharField(required=False, widget=forms.HiddenInput)

    # Neither is called optional, since one of the two is needed.
    file.needed_at_times = text.needed_at_times = True  # type: ignore[attr-defined]

    content = b""

    def clean(self) -> dict[str, Any]:
        file, text, planned = (self.cleaned_data.get(name) for name in ("file", "text", "planned"))
        if file is not None and text and text.strip():
            raise ValidationError(_("Give a file or paste one, but not both."))
        if planned:
            try:
                self.content = signing.loads(planned, salt=__name__).encode()
            except signing.BadSignature:
                raise ValidationError(_("Nothing was done, because this page was out of date.")) from None
        else:
            self.content = (text or "").encode() if file is None else file.read(MOST_BYTES + 1)
        return self.cleaned_data

    def read(self) -> PolicyFile:
        return read_file(self.content, as_json=self.content.removeprefix(BOM_UTF8).lstrip().startswith(b"{"))

    def sealed(self) -> str:
        """For `planned`, once the file has been read."""
        return signing.dumps(self.content.decode(), salt=__name__, compress=True)


class ConfirmForm(forms.Form):
    def __init__(self, data: Any, *, reason: str, required: bool) -> None:
        super().__init__(data, initial={"reason": reason})
        help_text = (
            _("The approver reads this, and the audit history keeps it.")
            if required
            else _("The audit history keeps it.")
        )
        self.fields["reason"] = reason_field(help_text, required=required)

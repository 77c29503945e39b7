from django import forms
from django.utils.translation import gettext_lazy as _


class BudgetForm(forms.Form):
    budget = forms.CharField(
        label=_("Size budget"),
        help_text=_("Such as 500 MB, 50 GB or 1.5 TB. Leave it empty for no budget."),
        required=False,
        empty_value=None,
    )

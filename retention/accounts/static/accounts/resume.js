// The person has pressed this form's button once already, before they were asked to sign in again.
document.querySelector("form[data-resume]").requestSubmit();

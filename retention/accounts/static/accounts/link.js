// A one-time link carries its secret after the #, which the browser never sends. Post it instead.
function follow() {
  const field = document.querySelector("[data-link-secret]");
  if (location.hash.length < 2) return;
  field.value = location.hash.slice(1);
  history.replaceState(null, "", location.pathname);
  field.form.submit();
}

follow();
addEventListener("hashchange", follow);

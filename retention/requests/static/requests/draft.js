// A comment stays in this tab until it is among the request's activity, so it outlives a sign-in or a reload.

const form = document.querySelector("form[data-draft]");

function keepDraft(box, key) {
  const plain = (text) => text.replace(/\s+/g, " ").trim();
  const draft = sessionStorage.getItem(key) ?? "";
  const sent = [...document.querySelectorAll("#activity blockquote")].map((quote) => plain(quote.textContent));
  if (sent.includes(plain(draft))) sessionStorage.removeItem(key);
  else box.value ||= draft;
  box.addEventListener("input", () => sessionStorage.setItem(key, box.value));
}

if (form) keepDraft(form.elements.comment, `comment:${form.dataset.draft}`);

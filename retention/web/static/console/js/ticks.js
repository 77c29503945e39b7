// Ticked rows outlive paging. They are kept for this tab and this filter, until they are used.

const KEY = "ticks";
// Web servers refuse a longer address, so a longer list reaches its form through this tab's storage.
const LONGEST_QUERY = 3000;
const HANDED_OVER = "#ticked";

const stored = () => JSON.parse(sessionStorage.getItem(KEY)) ?? { ids: [] };
const store = (ticks) => sessionStorage.setItem(KEY, JSON.stringify(ticks));
const boxesOf = (form) => [...form.querySelectorAll("[type=checkbox][name=ids]")];
const elsewhere = (form) => form.querySelector("[data-ticked-elsewhere]");
const idsOf = (form) => new FormData(form).getAll("ids");

function show(form, ids) {
  const rest = new Set(ids);
  for (const box of boxesOf(form)) box.checked = rest.delete(box.value);
  const hidden = (value) => Object.assign(document.createElement("input"), { type: "hidden", name: "ids", value });
  elsewhere(form).replaceChildren(...[...rest].map(hidden));
  tally(form);
}

function tally(form) {
  const ids = idsOf(form);
  form.querySelector("[data-tick-count]").textContent = ids.length.toLocaleString(document.documentElement.lang);
  form.querySelector("[data-select-all]").checked = boxesOf(form).every((box) => box.checked);
  store({ filter: form.dataset.ticks, ids });
}

function resume(part) {
  const form = part.querySelector("form[data-ticks]");
  if (!form) return;
  const { filter, ids } = stored();
  show(form, [...(filter === form.dataset.ticks ? ids : []), ...idsOf(form)]);
}

document.addEventListener("change", ({ target }) => {
  const name = target.dataset.selectAll;
  if (name) for (const box of document.getElementsByName(name)) box.checked = target.checked;
  if (target.form?.matches("[data-ticks]")) tally(target.form);
});

document.addEventListener("click", ({ target }) => {
  const button = target.closest("[data-untick]");
  if (button) show(button.form, []);
});

document.addEventListener("submit", (event) => {
  const { target: form, submitter } = event;
  if (!form.matches("[data-ticks]")) return;
  const query = new URLSearchParams(new FormData(form, submitter));
  const isLong = String(query).length > LONGEST_QUERY;
  store({ ids: isLong ? idsOf(form) : [] });
  if (!isLong) return;
  event.preventDefault();
  query.delete("ids");
  location.assign(`${submitter?.getAttribute("formaction") ?? form.action}?${query}${HANDED_OVER}`);
});

document.addEventListener("htmx:afterSwap", ({ target }) => resume(target));
resume(document);

const list = location.hash === HANDED_OVER && document.querySelector("textarea[name=ids]");
if (list) {
  const { ids } = stored();
  // On a line of its own, an id with a comma, a space or brackets would be read as something else.
  list.value = ids.every((id) => /^\w[\w-]*$/.test(id)) ? ids.join("\n") : JSON.stringify(ids, null, 1);
  history.replaceState(null, "", location.pathname + location.search);
  list.dispatchEvent(new Event("input", { bubbles: true }));
}

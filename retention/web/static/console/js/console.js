// Conveniences only: every page and form works without this file.

const root = document.documentElement;

function rememberTimeZone() {
  const zone = Intl.DateTimeFormat().resolvedOptions().timeZone;
  const secure = location.protocol === "https:" ? "; Secure" : "";
  if (zone) document.cookie = `browser_time_zone=${zone}; Path=/; Max-Age=31536000; SameSite=Lax${secure}`;
}

// A stacked table shows each cell beside the name of its column.
function labelCells(frame) {
  const headings = [...frame.querySelectorAll("thead th")].map((heading) =>
    heading.querySelector(".visually-hidden, input") ? "" : heading.textContent.trim(),
  );
  for (const cell of frame.querySelectorAll("td")) {
    if (headings[cell.cellIndex] && cell.colSpan === 1) cell.dataset.label = headings[cell.cellIndex];
  }
  frame.classList.add("labelled");
}

function enhance() {
  document.querySelectorAll(".table.stack").forEach(labelCells);
  if (document.querySelector("canvas[data-chart]")) {
    import(root.dataset.chartsModule).then((charts) => charts.drawAll(root.dataset.chartLibrary));
  }
}

async function copy(button) {
  const source = button.parentElement.querySelector("code");
  getSelection().selectAllChildren(source);
  // Plain HTTP has no clipboard, and then the selection is all that we can offer.
  if (!navigator.clipboard) return;
  await navigator.clipboard.writeText(source.textContent);
  button.classList.add("copied");
  setTimeout(() => button.classList.remove("copied"), 1500);
}

document.addEventListener("click", ({ target }) => {
  const copyButton = target.closest("[data-copy]");
  if (copyButton) copy(copyButton);
  if (target.closest("[data-print]")) print();
});

// A double click sends a form once. The mark lapses, because a download never leaves the page.
document.addEventListener("submit", (event) => {
  const form = event.target;
  if (event.defaultPrevented || form.getAttribute("method") !== "post") return;
  if (form.ariaBusy) return event.preventDefault();
  form.ariaBusy = "true";
  setTimeout(() => (form.ariaBusy = null), 3000);
});

document.addEventListener("htmx:afterSwap", enhance);

rememberTimeZone();
enhance();
document.querySelector("[data-form-errors]")?.focus();

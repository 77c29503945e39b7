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

document.addEventListener("change", ({ target }) => {
  const name = target.dataset.selectAll;
  if (!name) return;
  for (const box of document.getElementsByName(name)) box.checked = target.checked;
});

// A double click sends a form once. The mark lapses, because a download never leaves the page.
document.addEventListener("submit", (event) => {
  const form = event.target;
  if (event.defaultPrevented || form.getAttribute("method") !== "post") return;
  if (form.ariaBusy) return event.preventDefault();
  form.ariaBusy = "true";
  setTimeout(() => (form.ariaBusy = null), 3000);
});

// Regions wait for the first paint, or on a small host their counts take the processor from it.
let isPainted = false;
const firstPaint = new Promise((done) => {
  new PerformanceObserver(done).observe({ type: "paint", buffered: true });
  setTimeout(done, 1000); // a tab in the background is never painted
}).then(() => (isPainted = true));

document.addEventListener("htmx:confirm", async (event) => {
  if (isPainted) return;
  const { elt, issueRequest } = event.detail;
  event.preventDefault();
  elt.ariaBusy = "true";
  await firstPaint;
  elt.ariaBusy = null;
  issueRequest();
});

const refused = new WeakSet();
const lastPolled = new WeakMap();
const openDetails = new WeakMap();

// A poll waits while nobody looks, and while it would replace something that is in use.
document.addEventListener("htmx:beforeRequest", (event) => {
  const region = event.detail.elt;
  if (!region.matches("[data-polls]")) return;
  const inUse = region.querySelector(":popover-open, :is(input, textarea, select):focus");
  if (document.hidden || inUse || refused.has(region)) event.preventDefault();
});

document.addEventListener("htmx:beforeSwap", ({ detail }) => {
  const region = detail.target;
  if (!region.matches("[data-polls]")) return;
  // An outage may pass, but a refusal will not, and each one is an audit entry.
  if ([403, 404].includes(detail.xhr.status)) refused.add(region);
  // Swapping the same content again would only drop the selection and the focus.
  if (lastPolled.get(region) === detail.serverResponse && detail.xhr.status === 200) detail.shouldSwap = false;
  lastPolled.set(region, detail.serverResponse);
  openDetails.set(region, [...region.querySelectorAll("details")].map((details) => details.open));
});

document.addEventListener("htmx:afterSwap", ({ target }) => {
  const wasOpen = openDetails.get(target) ?? [];
  target.querySelectorAll("details").forEach((details, index) => (details.open ||= wasOpen[index]));
  enhance();
});

// A region that found the console busy asks again by itself. The spread keeps many pages from asking at once.
document.addEventListener("htmx:afterSwap", ({ detail }) => {
  const region = detail.target;
  const seconds = region.querySelector("[data-retry]")?.dataset.retry;
  if (!seconds || !region.matches(".region:not([data-polls])")) return;
  setTimeout(() => region.dispatchEvent(new Event("retry")), seconds * (1000 + 500 * Math.random()));
});

// No answer at all, or a proxy's own error page.
function reportLink({ detail }) {
  document.getElementById("offline").hidden = ![0, 502, 504].includes(detail.xhr.status);
}
document.addEventListener("htmx:beforeOnLoad", reportLink);
document.addEventListener("htmx:sendError", reportLink);

rememberTimeZone();
enhance();
document.querySelector("[data-form-errors]")?.focus();

// Regions that load or refresh by themselves. None ever takes a control from under the hand.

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

// A press lasts a little past its release: the click comes after that, and on a touch screen later still.
const AFTER_RELEASE_MS = 350;
let pressed = null;
let releasing;

function press({ target }) {
  clearTimeout(releasing);
  pressed = target;
}
function release() {
  clearTimeout(releasing);
  releasing = setTimeout(() => (pressed = null), AFTER_RELEASE_MS);
}
addEventListener("pointerdown", press, true);
addEventListener("keydown", (event) => [" ", "Enter"].includes(event.key) && press(event), true);
for (const end of ["pointerup", "pointercancel", "contextmenu", "keyup"]) addEventListener(end, release, true);
addEventListener("blur", release);

const FIELD = "textarea, select, input:not([type=checkbox], [type=radio], [type=submit])";
const touched = new WeakSet();
document.addEventListener("input", ({ target }) => touched.add(target));
document.addEventListener("click", ({ target }) => {
  const summary = target.closest("summary");
  if (summary) touched.add(summary.parentElement);
});

const isInHand = (part) =>
  part.contains(pressed) || !!part.querySelector(`:popover-open, form[aria-busy], :is(${FIELD}):focus`);

const isEdited = (field) => (field.matches(FIELD) ? field.value !== "" : field.checked !== field.defaultChecked);
const hasEdits = (part) =>
  [...part.querySelectorAll("input, textarea, select")].some((field) => touched.has(field) && isEdited(field));

const isBeingRead = (part) => [...part.querySelectorAll("details[open]")].some((details) => touched.has(details));

const refused = new WeakSet();
const lastPolled = new WeakMap();
const heldBack = new WeakMap();
const remembered = new WeakMap();

document.addEventListener("htmx:beforeRequest", (event) => {
  const region = event.detail.elt;
  if (region.matches("[data-polls]") && (document.hidden || refused.has(region))) event.preventDefault();
});

// Use is judged when the answer comes, since a press can begin while the request is on its way.
// A reload would lose what is in use anywhere on the page. The next poll asks for it again.
document.addEventListener("htmx:beforeOnLoad", (event) => {
  if (!event.detail.xhr.getResponseHeader("HX-Refresh")) return;
  const page = document.body;
  if (!(isInHand(page) || hasEdits(page) || isBeingRead(page))) return;
  event.preventDefault();
  if (!pressed) document.getElementById("outdated").hidden = false;
  if (!event.detail.elt.matches('[hx-trigger*="every"]')) whenFree(page, () => location.reload());
});

document.addEventListener("htmx:beforeOnLoad", (event) => {
  const { target, xhr } = event.detail;
  if (!target.matches("[data-polls]")) return;
  // An outage may pass, but a refusal will not, and each one is an audit entry.
  if ([403, 404].includes(xhr.status)) refused.add(target);
  if (isInHand(target) || hasEdits(target)) event.preventDefault();
});

document.addEventListener("htmx:beforeSwap", ({ detail }) => {
  const { target: region, serverResponse, xhr } = detail;
  if (!detail.shouldSwap) return;
  clearTimeout(heldBack.get(region));
  if (region.matches("[data-polls]")) {
    // Swapping the same content again would only drop the selection.
    if (lastPolled.get(region) === serverResponse && xhr.status === 200) detail.shouldSwap = false;
    lastPolled.set(region, serverResponse);
  } else if (isInHand(region) && !detail.requestConfig.elt.contains(pressed)) {
    // This answer comes only once, so it is kept for later.
    detail.shouldSwap = false;
    whenFree(region, () => {
      remember(region);
      htmx.swap(region, serverResponse, { swapStyle: "innerHTML" }, { eventInfo: detail });
    });
  }
  if (detail.shouldSwap) remember(region);
});

function whenFree(part, action) {
  const busy = isInHand(part) || (part === document.body && hasEdits(part));
  if (busy) heldBack.set(part, setTimeout(whenFree, 100, part, action));
  else action();
}

const inside = (details) => [...details.querySelectorAll(".table, pre")];
const focusable = (region) => [...region.querySelectorAll("a, button, summary, [tabindex]")];
const labelOf = (element) => `${element.tagName} ${element.getAttribute("href") ?? element.textContent}`;

function remember(region) {
  const folds = [...region.querySelectorAll("details")].map((details) => ({
    details,
    scrolled: inside(details).map(({ scrollLeft, scrollTop }) => [scrollLeft, scrollTop]),
  }));
  remembered.set(region, { folds, focused: focusable(region).find((each) => each === document.activeElement) });
}

// An open fold stays, where it was scrolled to, and takes the new content. The focus returns to its control.
document.addEventListener("htmx:afterSwap", ({ target: region }) => {
  const { folds = [], focused } = remembered.get(region) ?? {};
  remembered.delete(region);
  region.querySelectorAll("details").forEach((fresh, index) => {
    const { details, scrolled } = folds[index] ?? {};
    if (!details?.open) return;
    const [summary, freshSummary] = [details, fresh].map((each) => each.querySelector("summary"));
    summary.replaceChildren(...freshSummary.childNodes);
    freshSummary.replaceWith(summary);
    details.replaceChildren(...fresh.childNodes);
    fresh.replaceWith(details);
    inside(details).forEach((frame, place) => frame.scrollTo(...(scrolled[place] ?? [0, 0])));
  });
  if (!focused || region.contains(document.activeElement)) return;
  const twin = focusable(region).find((each) => each === focused || labelOf(each) === labelOf(focused));
  twin?.focus({ preventScroll: true });
});

// A region that found the console busy asks again by itself. The spread keeps many pages from asking at once.
document.addEventListener("htmx:afterSwap", ({ target: region }) => {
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

// The token is kept in this origin's storage, which no other port can read, and is added to each request for it.
// This script runs before a page is drawn, and also in the 401 page that a request without the token gets.
function withToken(address) {
  const url = new URL(address, location.href);
  if (url.origin === location.origin && localStorage.token) url.searchParams.set("token", localStorage.token);
  return url.href;
}

const fetchOwn = (url, options) => fetch(url, { ...options, headers: { ...options?.headers, Authorization: `Bearer ${localStorage.token}` } });

// The history entry gets the token, so that going back skips the 401 page, which would lose what was typed.
function leaveFor(address) {
  history.replaceState(history.state, "", withToken(location.href));
  const next = withToken(address);
  const isSamePage = next.includes("#") && next.split("#")[0] === location.href.split("#")[0];
  location.assign(next);
  if (isSamePage) location.reload(); // a browser would only scroll
}

function hideToken() {
  const here = new URL(location.href);
  if (!here.searchParams.has("token")) return;
  here.searchParams.delete("token");
  history.replaceState(history.state, "", here);
}

// A run's files take the token's first half. Other links stay as they are, so that a copied one holds no token.
function addKeys(page) {
  for (const element of page.querySelectorAll("main :is([src^='/'], a[download], a[href^='/']:has(img))")) {
    const name = element.hasAttribute("src") ? "src" : "href";
    const url = new URL(element.getAttribute(name), location.href);
    if (url.origin === location.origin) url.searchParams.set("key", localStorage.token.slice(0, 16));
    element.setAttribute(name, url.href);
  }
  return page;
}

{
  const urlToken = new URLSearchParams(location.search).get("token");
  hideToken();
  for (const event of ["pageshow", "hashchange"]) addEventListener(event, hideToken);
  if (!("refused" in document.currentScript.dataset)) {
    if (urlToken) localStorage.token = urlToken;
    const top = Number(sessionStorage.top);
    delete sessionStorage.top;
    document.addEventListener("readystatechange", () => addKeys(document), { once: true });
    addEventListener("DOMContentLoaded", () => top && scrollTo(0, top));
    // A reload passes through the 401 page, so the browser forgets the scroll position.
    addEventListener("scrollend", () => history.replaceState({ top: scrollY }, ""));
  } else if (localStorage.token && localStorage.token !== urlToken) {
    document.documentElement.hidden = true;
    sessionStorage.top = history.state?.top;
    location.replace(withToken(location.href));
  }
}

// Adding the token to a clicked link avoids a detour through the 401 page.
addEventListener("click", (event) => {
  const link = event.target.closest("a[href^='/']:not([download], [target])");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey || event.altKey) return;
  event.preventDefault();
  leaveFor(link.getAttribute("href")); // in SVG, `href` is no string
});

// A form that is sent before the modules have run waits for them. Sent by the browser, it would have no token.
function deferSubmit(event) {
  event.preventDefault();
  event.stopImmediatePropagation();
  addEventListener("DOMContentLoaded", () => event.target.requestSubmit(event.submitter));
}
addEventListener("submit", deferSubmit, true);
addEventListener("DOMContentLoaded", () => removeEventListener("submit", deferSubmit, true));

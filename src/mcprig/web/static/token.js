// The token is kept in this origin's storage, which no other port can read, and is added to each request for it.
// This runs before a page is drawn, and also in the page that refuses a request without the token.
function withToken(address) {
  const url = new URL(address, location.href);
  if (url.origin === location.origin && localStorage.token) url.searchParams.set("token", localStorage.token);
  return url.href;
}

const fetchOwn = (url, options) => fetch(url, { ...options, headers: { Authorization: `Bearer ${localStorage.token}` } });

// Going back then needs no detour through the refusal, which would lose what was typed.
function leaveFor(address) {
  history.replaceState(history.state, "", withToken(location.href));
  location.assign(withToken(address));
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
  const given = new URLSearchParams(location.search).get("token");
  hideToken();
  for (const event of ["pageshow", "hashchange"]) addEventListener(event, hideToken);
  if (!("refused" in document.currentScript.dataset)) {
    if (given) localStorage.token = given;
    const top = Number(sessionStorage.top);
    delete sessionStorage.top;
    addEventListener("DOMContentLoaded", () => {
      addKeys(document);
      if (top) scrollTo(0, top);
    });
    // A reload passes through the refusal, so the browser forgets the place.
    addEventListener("scrollend", () => history.replaceState({ top: scrollY }, ""));
  } else if (localStorage.token && localStorage.token !== given) {
    document.documentElement.hidden = true;
    sessionStorage.top = history.state?.top;
    location.replace(withToken(location.href));
  }
}

// This saves the way through the refusal.
addEventListener("click", (event) => {
  const link = event.target.closest("a[href^='/']:not([download], [target])");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey || event.altKey) return;
  event.preventDefault();
  leaveFor(link.href);
});

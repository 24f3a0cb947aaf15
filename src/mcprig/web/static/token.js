// The token is kept in this origin's storage, which no other port can read, and is added to each request for it.
// This runs before a page is drawn, and also in the page that refuses a request without the token.
function withToken(address) {
  const url = new URL(address, location.href);
  if (url.origin === location.origin && localStorage.token) url.searchParams.set("token", localStorage.token);
  return url.href;
}

const fetchOwn = (url, options) => fetch(url, { ...options, headers: { Authorization: `Bearer ${localStorage.token}` } });

// What the browser fetches with no click. Other links stay as they are, so that a copied one holds no token.
function addTokens(page) {
  for (const element of page.querySelectorAll("main [src^='/'], main a[download]")) {
    const name = element.hasAttribute("src") ? "src" : "href";
    element.setAttribute(name, withToken(element.getAttribute(name)));
  }
  return page;
}

{
  const here = new URL(location.href), given = here.searchParams.get("token");
  if (given !== null) {
    here.searchParams.delete("token");
    history.replaceState(history.state, "", here);
  }
  if (!("refused" in document.currentScript.dataset)) {
    if (given) localStorage.token = given;
    const top = Number(sessionStorage.top);
    delete sessionStorage.top;
    addEventListener("DOMContentLoaded", () => {
      addTokens(document);
      if (top) scrollTo(0, top);
    });
    // A reload and a step back pass through the refusal, so the browser forgets the place.
    addEventListener("scrollend", () => history.replaceState({ top: scrollY }, ""));
  } else if (localStorage.token && localStorage.token !== given) {
    document.documentElement.hidden = true;
    sessionStorage.top = history.state?.top;
    location.replace(withToken(here));
  }
}

// These only save the way through the refusal.
addEventListener("click", (event) => {
  const link = event.target.closest("a[href^='/']:not([download], [target])");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey || event.altKey) return;
  event.preventDefault();
  location.assign(withToken(link.href));
});

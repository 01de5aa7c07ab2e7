// Keeps the page's [data-live] part up to date, until the server stops marking it so.
const part = document.querySelector("[data-live]");
let shown = part?.innerHTML;

// Switching user ends the session, and the answer to a late request would delete the new one's cookie.
const leaving = new AbortController();
addEventListener("submit", () => leaving.abort());

async function refresh() {
  try {
    const text = await (await fetch(location.href, { signal: leaving.signal })).text();
    const fresh = new DOMParser().parseFromString(text, "text/html").getElementById(part.id);
    if (fresh.innerHTML !== shown) part.innerHTML = shown = fresh.innerHTML;
    if (!("live" in fresh.dataset)) return;
  } catch {
    // The demo is restarting, or the page is being left.
  }
  setTimeout(refresh, 1000);
}

if (part) setTimeout(refresh, 500);

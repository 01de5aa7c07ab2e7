// Keeps the page's [data-live] part up to date, until the server stops marking it so.
const part = document.querySelector("[data-live]");
let shown = part?.innerHTML;

async function refresh() {
  try {
    const text = await (await fetch(location.href)).text();
    const fresh = new DOMParser().parseFromString(text, "text/html").getElementById(part.id);
    if (fresh.innerHTML !== shown) part.innerHTML = shown = fresh.innerHTML;
    if (!("live" in fresh.dataset)) return;
  } catch {
    // The demo is restarting.
  }
  setTimeout(refresh, 1000);
}

if (part) setTimeout(refresh, 500);

// Keeps a live run's page up to date. The server answers 204 while nothing has changed.
"use strict";

(async () => {
  const pause = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));
  const stamp = () => document.querySelector("[data-stamp]")?.dataset.stamp;
  const notice = document.getElementById("wf-offline");

  function show(fresh) {
    for (const part of document.querySelectorAll("[data-live]")) {
      const replacement = fresh.getElementById(part.id);
      if (replacement.innerHTML === part.innerHTML) continue;
      const focused = part.contains(document.activeElement) && document.activeElement;
      part.replaceChildren(...replacement.childNodes);
      if (!focused) continue;
      const same = (link) => link.getAttribute("href") === focused.getAttribute("href");
      [...part.querySelectorAll("a")].find(same)?.focus({ preventScroll: true });
    }
    // The shared script puts times in the viewer's zone when it runs, so run it again.
    const shared = document.querySelector('script[src*="workflows/workflows."]');
    shared.replaceWith(Object.assign(document.createElement("script"), { src: shared.src }));
  }

  async function refresh() {
    const address = new URL(location.href);
    address.searchParams.set("since", stamp());
    const response = await fetch(address, { redirect: "error" }); // as to the login page
    if (!response.ok) throw new Error(response.statusText);
    if (response.status !== 204) {
      show(new DOMParser().parseFromString(await response.text(), "text/html"));
    }
  }

  let delay = 1000;
  while (stamp()) {
    await pause(delay);
    // Replacing text would drop what somebody has selected in order to copy it.
    if (document.hidden || !getSelection().isCollapsed) continue;
    const began = performance.now();
    notice.hidden = await refresh().then(() => true, () => false);
    // A large run takes longer to draw, and so is asked for less often.
    delay = notice.hidden ? Math.min(1000 + 3 * (performance.now() - began), 15000) : 5000;
  }
})();

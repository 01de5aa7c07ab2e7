// Conveniences only: every page works without this file.
"use strict";
{
  const format = new Intl.DateTimeFormat(document.documentElement.lang || undefined, {
    year: "numeric", month: "short", day: "numeric",
    hour: "numeric", minute: "2-digit", timeZoneName: "short",
  });
  for (const time of document.querySelectorAll("time[data-local]")) {
    time.textContent = format.format(new Date(time.dateTime));
  }
  for (const all of document.querySelectorAll("input[data-selects]")) {
    all.closest("[hidden]").hidden = false;
    all.addEventListener("change", () => {
      for (const box of document.getElementsByName(all.dataset.selects)) box.checked = all.checked;
    });
  }
}

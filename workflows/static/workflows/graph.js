// Fits a graph that is only a little too wide, and scrolls a larger one to what needs a look.
"use strict";

for (const picture of document.querySelectorAll(".wf-picture")) {
  const canvas = picture.querySelector(".wf-canvas");
  const fit = picture.querySelector(".wf-fit input");
  const excess = canvas.querySelector("svg").width.baseVal.value / canvas.clientWidth;

  const reveal = () => {
    const node = ["blocked", "failed", "timed_out", "rejected", "running", "paused"]
      .map((status) => canvas.querySelector(`[data-status="${status}"]`))
      .find(Boolean);
    const box = (node ?? canvas.querySelector(".wf-node")).getBoundingClientRect();
    const frame = canvas.getBoundingClientRect();
    canvas.scrollBy(
      box.x + box.width / 2 - (frame.x + frame.width / 2),
      box.y + box.height / 2 - (frame.y + frame.height / 2),
    );
  };

  fit.checked = excess < 1.35;
  fit.parentElement.hidden = fit.checked;
  fit.addEventListener("change", reveal);
  reveal();
}

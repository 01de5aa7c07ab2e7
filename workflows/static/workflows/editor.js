// Numbers the document's lines, marks those with a problem, and jumps to one when it is clicked.
"use strict";

{
  const text = document.getElementById("wf-document");
  const gutter = document.querySelector(".wf-gutter");
  const problems = [...document.querySelectorAll("[data-line]")];
  const faulty = new Set(problems.map((link) => Number(link.dataset.line)));

  const number = () => {
    const count = text.value.split("\n").length;
    while (gutter.childElementCount > count) gutter.lastChild.remove();
    for (let line = gutter.childElementCount + 1; line <= count; line++) {
      const mark = gutter.appendChild(document.createElement("div"));
      mark.textContent = line;
      mark.classList.toggle("wf-bad", faulty.has(line));
    }
  };

  const select = (line) => {
    const lines = text.value.split("\n");
    const start = lines.slice(0, line - 1).reduce((sum, each) => sum + each.length + 1, 0);
    text.focus();
    text.setSelectionRange(start, start + (lines[line - 1] ?? "").length);
    text.scrollTop = (line - 4) * gutter.firstChild.getBoundingClientRect().height;
  };

  number();
  text.addEventListener("input", number);
  text.addEventListener("scroll", () => (gutter.scrollTop = text.scrollTop));
  for (const link of problems) {
    link.addEventListener("click", (event) => {
      event.preventDefault();
      select(Number(link.dataset.line));
    });
  }
}

// A click on a column's name sorts by it, and a second click reverses that. Summaries stay last.
for (const table of document.querySelectorAll("table.sortable")) {
  const headers = [...table.tHead.rows[0].cells];
  headers.forEach((header, column) => header.addEventListener("click", () => {
    const first = column ? "descending" : "ascending", other = column ? "ascending" : "descending";
    const order = header.getAttribute("aria-sort") === first ? other : first;
    headers.forEach((each) => each.removeAttribute("aria-sort"));
    header.setAttribute("aria-sort", order);
    const sign = order === "ascending" ? 1 : -1;
    const cell = (group) => group.rows[0].cells[column];
    const value = (group) => Number(cell(group).dataset.value ?? sign * Number.MAX_VALUE);
    const byName = (a, b) => cell(a).textContent.localeCompare(cell(b).textContent, "en", {numeric: true});
    const groups = [...table.querySelectorAll("tbody:not(.summary)")];
    groups.sort((a, b) => sign * (column ? value(a) - value(b) : byName(a, b)));
    table.tHead.after(...groups);
  }));
}

// A table that is wider than the screen says so.
const widths = new ResizeObserver((boxes) => {
  for (const {target} of boxes) target.classList.toggle("wide", target.scrollWidth > target.clientWidth + 1);
});
document.querySelectorAll(".scroll").forEach((box) => widths.observe(box));

// Paper cannot be unfolded, so everything is printed. Afterwards the page is as it was.
let opened = [];
addEventListener("beforeprint", () => {
  opened.push(...document.querySelectorAll("details:not([open])"));
  opened.forEach((fold) => fold.open = true);
});
addEventListener("afterprint", () => {
  opened.forEach((fold) => fold.open = false);
  opened = [];
});

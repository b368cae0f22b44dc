function element(tag, properties = {}) {
  return Object.assign(document.createElement(tag), properties);
}

// A click on a column's title sorts by it. Numbers sort on their data-v, and unknown values go last.
document.addEventListener("click", (event) => {
  const header = event.target.closest(".data th");
  if (!header) return;
  const numeric = header.classList.contains("n");
  const previous = header.getAttribute("aria-sort");
  const ascending = previous ? previous === "descending" : !numeric;
  for (const other of header.parentNode.cells) other.removeAttribute("aria-sort");
  header.setAttribute("aria-sort", ascending ? "ascending" : "descending");

  const body = header.closest("table").tBodies[0];
  const rows = [...body.rows].sort((first, second) => {
    const [a, b] = [first, second].map((row) => row.cells[header.cellIndex]);
    if (a.textContent === "-" || b.textContent === "-") return (a.textContent === "-") - (b.textContent === "-");
    const order = numeric ? a.dataset.v - b.dataset.v : a.textContent.localeCompare(b.textContent);
    return ascending ? order : -order;
  });
  for (const row of rows) body.append(row);
});

// Each table of more than a few rows gets a search box.
for (const table of document.querySelectorAll("table.data")) {
  const rows = [...table.tBodies[0].rows];
  if (rows.length < 7) continue;
  const box = element("input", { type: "search", className: "search", placeholder: "Search", ariaLabel: "Search this table" });
  box.addEventListener("input", () => {
    for (const row of rows) row.hidden = !row.textContent.toLowerCase().includes(box.value.toLowerCase());
  });
  table.parentNode.before(box);
}

// A region leads to its segment graph, if the report has room for that, and the link unfolds it.
for (const graph of document.querySelectorAll("details[id^=segments-]")) {
  const link = element("a", { href: "#" + graph.id, textContent: "Segment graph", onclick: () => void (graph.open = true) });
  document.getElementById(graph.id.replace("segments-", "region-"))?.querySelector("h3").after(link);
}

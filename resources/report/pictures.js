// Zoom, export, legends and selection for the drawings, and the switch between the modes of a figure.
function download(name, address) {
  element("a", { download: name, href: address }).click();
}

function svgAddress(svg) {
  const copy = svg.cloneNode(true);
  copy.removeAttribute("style");
  for (const hidden of copy.querySelectorAll("path.off")) hidden.remove();
  return "data:image/svg+xml," + encodeURIComponent(new XMLSerializer().serializeToString(copy));
}

function savePng(svg, name) {
  const image = new Image();
  image.onload = () => {
    const scale = Math.min(2, 16000 / Math.max(image.width, image.height));
    const canvas = element("canvas", { width: scale * image.width, height: scale * image.height });
    canvas.getContext("2d").drawImage(image, 0, 0, canvas.width, canvas.height);
    download(name + ".png", canvas.toDataURL());
  };
  image.src = svgAddress(svg);
}

function useTool(button) {
  const action = button.dataset.do;
  if (action === "csv") return download(button.dataset.name + ".csv", "data:text/csv," + encodeURIComponent(button.dataset.csv));
  const picture = button.closest(".picture");
  const svg = picture.querySelector("svg");
  if (action === "svg") return download(picture.dataset.name + ".svg", svgAddress(svg));
  if (action === "png") return savePng(svg, picture.dataset.name);
  const width = svg.getBoundingClientRect().width * (action === "in" ? 1.5 : 1 / 1.5);
  svg.style.cssText = action === "fit" ? "" : `max-width: none; width: ${width}px`;
}

function selectSegment(box) {
  const tags = new Set((box.dataset.tags ?? "").split(" ").filter(Boolean));
  const own = box.closest(".side");
  for (const other of box.closest(".sides").querySelectorAll("[data-key]")) {
    const shares = !own.contains(other) && (other.dataset.tags ?? "").split(" ").some((tag) => tags.has(tag));
    other.classList.toggle("lit", other === box || shares);
  }
  for (const detail of box.closest(".sides").querySelectorAll(".detail")) {
    detail.hidden = !own.contains(detail) || detail.dataset.for !== box.dataset.key;
  }
}

document.addEventListener("click", ({ target }) => {
  const [tool, legend, box] = ["[data-do]", "[data-toggles]", "[data-key]"].map((kind) => target.closest(kind));
  if (tool) useTool(tool);
  if (legend) {
    const group = legend.dataset.toggles;
    const scope = legend.closest(".modes") ?? legend.closest("svg");
    for (const part of scope.querySelectorAll(`[data-group="${group}"], [data-toggles="${group}"]`)) part.classList.toggle("off");
  }
  if (box?.closest(".sides")) selectSegment(box);
  if (box?.closest(".ratios") && document.getElementById("region-" + box.dataset.key)) location.hash = "region-" + box.dataset.key;
  if (box?.closest(".phases")) location.hash = "step";
});

document.addEventListener("change", ({ target }) => {
  if (!target.matches(".modes select")) return;
  target.closest(".modes").querySelectorAll(".mode").forEach((mode, index) => (mode.hidden = index !== target.selectedIndex));
});

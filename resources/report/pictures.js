// Zoom, export and legends for the drawings.
function download(name, address) {
  element("a", { download: name, href: address }).click();
}

function svgAddress(svg) {
  const copy = svg.cloneNode(true);
  copy.removeAttribute("style");
  for (const hidden of copy.querySelectorAll("[data-series].off")) hidden.remove();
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

for (const picture of document.querySelectorAll(".picture:not(.phases, .causes)")) {
  const tools = element("div", { className: "tools" });
  for (const [action, textContent, ariaLabel] of [["in", "+", "Zoom in"], ["out", "\u2212", "Zoom out"], ["fit", "Fit"], ["svg", "SVG"], ["png", "PNG"]]) {
    tools.appendChild(element("button", { textContent, ariaLabel })).dataset.do = action;
  }
  picture.prepend(tools);
}

document.addEventListener("click", ({ target }) => {
  const [tool, legend] = [target.closest("[data-do]"), target.closest("[data-toggles]")];
  if (tool) useTool(tool);
  if (!legend) return;
  for (const part of legend.closest("svg").querySelectorAll(`[data-series="${legend.dataset.toggles}"]`)) part.classList.toggle("off");
});

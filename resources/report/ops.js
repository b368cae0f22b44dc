// The module tree filters the ops table and both charts, and a marker leads to its row.
for (const part of document.querySelectorAll(".ops")) {
  const modules = [...part.querySelectorAll(".tree tbody tr")];
  const depths = modules.map((row) => Number(row.style.getPropertyValue("--depth")));
  const ops = [...part.querySelectorAll(".rows tbody tr")];
  const markers = [...part.querySelectorAll("circle[data-row]")];

  // The modules inside one are the rows after it, up to this one.
  function endOf(index) {
    let end = index + 1;
    while (depths[end] > depths[index]) ++end;
    return end;
  }

  function showTree() {
    for (let index = 0, foldedUntil = 0; index < modules.length; ++index) {
      modules[index].hidden = index < foldedUntil;
      if (!modules[index].hidden && modules[index].querySelector("[aria-expanded=false]")) foldedUntil = endOf(index);
    }
  }

  function filter(module) {
    const first = modules.indexOf(module);
    const end = endOf(first);
    for (const row of modules) row.classList.toggle("chosen", row === module);
    for (const row of ops) row.classList.toggle("outside", first >= 0 && !(row.dataset.module >= first && row.dataset.module < end));
    for (const marker of markers) marker.classList.toggle("outside", ops[marker.dataset.row].classList.contains("outside"));
    const count = ops.filter((row) => !row.classList.contains("outside")).length;
    part.querySelector("[role=status]").textContent = module ? `${count} of these ${ops.length} ops are in ${module.cells[0].textContent.trim()}. Click it again for all.` : "";
  }

  function choose(number) {
    for (const item of [...ops, ...markers]) item.classList.toggle("chosen", item.dataset.row === number);
  }

  part.addEventListener("click", ({ target }) => {
    const [module, item] = [target.closest(".tree tbody tr"), target.closest("[data-row]")];
    if (target.matches(".fold")) {
      target.setAttribute("aria-expanded", target.getAttribute("aria-expanded") === "false");
      showTree();
    } else if (module) {
      filter(module.classList.contains("chosen") ? undefined : module);
    } else if (item) {
      choose(item.dataset.row);
      ops[item.dataset.row].scrollIntoView({ block: "nearest" });
    }
  });

  for (const { dataset, cells } of ops) {
    if (!dataset.work) continue;
    const link = element("a", { href: "#step", textContent: cells[0].textContent });
    link.dataset.work = dataset.work;
    cells[0].replaceChildren(link);
  }
  // The tree opens as deep as fills about a screen.
  const deepest = [...new Set(depths)].sort((a, b) => b - a).find((depth) => depths.filter((other) => other <= depth).length <= 24) ?? 0;
  modules.forEach((row, index) => row.querySelector(".fold")?.setAttribute("aria-expanded", depths[index] < deepest));
  showTree();
}

// The timeline's data, and what zooms, pans, searches and selects in it.
//
// core/report/timeline_json writes the data. A text is a position in `texts`, and a span one among all spans.
//   span: [start after that of the span before it, length, name, fact...]    name: [text, colour]
//   bar:  [start, length, colour, events merged, time that they cover]       fact: [topic, text, span or -1]
function readTimeline(data) {
  const [spans, rows] = [[], []];
  let y = RULER_PIXELS;
  for (const { title, idle, rows: stored } of data.lanes) {
    const lane = { title: data.texts[title], idle, rows: [] };
    y += LANE_GAP_PIXELS;
    for (const { spans: own, bars } of stored) {
      const row = { lane, y, spans: [] };
      row.bars = bars.map(([from, ns, color, count, covered]) => ({ from, to: from + ns, color: data.texts[color], count, covered }));
      let from = 0;
      for (const [later, ns, name, ...facts] of own) {
        const [text, color] = data.names[name].map((number) => data.texts[number]);
        from += later;
        row.spans.push({ row, from, to: from + ns, name: text, color, facts });
        spans.push(row.spans.at(-1));
      }
      lane.rows.push(row);
      rows.push(row);
      y += ROW_PIXELS;
    }
  }
  const factsOf = (span) => span.facts.map((number) => data.facts[number]).map(([topic, text, link]) => ({ topic: data.texts[topic], text: data.texts[text], link: spans[link] }));
  return { spans, rows, factsOf, height: y + LANE_GAP_PIXELS };
}

function startTimeline(data) {
  const { spans, rows, factsOf, height } = readTimeline(data);
  const [lanes, panel, why, find, found, stretch] = ["lanes", "span", "why", "find", "found", "stretch"].map((id) => document.getElementById(id));
  const [canvas, spacer] = lanes.children;
  const length = Math.max(data.length, 1);
  const titlePixels = 12 + CHARACTER_PIXELS * Math.max(...rows.map((row) => row.lane.title.length));
  const view = { from: 0, to: length, linked: [] };
  view.xOf = (ns) => view.left + ((ns - view.from) / (view.to - view.from)) * (view.width - view.left);
  const timeAt = (x) => view.from + ((x - view.left) / (view.width - view.left)) * (view.to - view.from);
  const titleOf = (span) => `${span.row.lane.idle ? span.row.lane.title + ", " : ""}${span.name}: ${timeText(span.to - span.from)}, at ${timeText(span.from)}`;

  // The canvas is only as tall as what is seen, and the spacer makes the lanes scroll.
  function paint() {
    Object.assign(view, { width: lanes.clientWidth, height: lanes.clientHeight, top: lanes.scrollTop });
    view.left = Math.min(titlePixels, view.width / 3);
    canvas.style.cssText = `width: ${view.width}px; height: ${view.height}px`;
    spacer.style.height = Math.max(0, height - view.height) + "px";
    paintTimeline(canvas, rows, view);
  }

  function show(from, ns) {
    const kept = Math.min(length, Math.max(100, ns));
    view.from = Math.max(0, Math.min(from, length - kept));
    view.to = view.from + kept;
    paint();
  }

  function zoom(factor, around = (view.from + view.to) / 2) {
    const ns = Math.min(length, Math.max(100, (view.to - view.from) * factor));
    show(around - ((around - view.from) * ns) / (view.to - view.from), ns);
  }

  function choose(span) {
    const facts = span ? factsOf(span) : [];
    Object.assign(view, { chosen: span, linked: facts.map((fact) => fact.link) });
    const list = element("dl");
    for (const { topic, text, link } of facts) {
      const entry = element("dd");
      entry.append(link ? element("button", { className: "link", textContent: text, onclick: () => goTo(link) }) : text);
      list.append(element("dt", { textContent: topic }), entry);
    }
    panel.replaceChildren(element("h3", { textContent: span ? titleOf(span) : "Click a bar to see where it comes from" }), list);
    if (!span) why.replaceChildren();
    paint();
  }

  // Leaves the zoom as it is while the span is in view and wide enough to see.
  function goTo(span) {
    const [ns, seen] = [span.to - span.from, view.to - view.from];
    const wanted = Math.min(Math.max(seen, 1.2 * ns), Math.max(40 * ns, 1000));
    if (wanted !== seen || span.from < view.from || span.to > view.to) show((span.from + span.to - wanted) / 2, wanted);
    const y = span.row.y - lanes.scrollTop;
    if (y < RULER_PIXELS || y > view.height - ROW_PIXELS) lanes.scrollTop = span.row.y - view.height / 2;
    choose(span);
  }

  function itemAt({ offsetX, offsetY }) {
    const row = rows.find(({ y }) => y <= offsetY + view.top && offsetY + view.top < y + ROW_PIXELS);
    if (!row || offsetY < RULER_PIXELS || offsetX < view.left) return undefined;
    const near = (items, pixels) => inView(items, { from: timeAt(offsetX - pixels), to: timeAt(offsetX + pixels) }).next().value;
    return near(row.spans, 0) ?? near(row.spans, 3) ?? near(row.bars, 0);
  }

  let press;
  canvas.onpointerdown = (event) => {
    press = { x: event.offsetX, ns: timeAt(event.offsetX), isOnRuler: event.offsetY < RULER_PIXELS };
    canvas.setPointerCapture(event.pointerId);
  };
  canvas.onpointermove = (event) => {
    if (!press) {
      const item = itemAt(event);
      canvas.title = !item ? "" : item.row ? titleOf(item) : `${item.count} short, ${timeText(item.covered)} in all. The app shows each.`;
      return;
    }
    press.hasMoved ||= Math.abs(event.offsetX - press.x) > 3;
    if (!press.hasMoved) return;
    const ns = timeAt(event.offsetX);
    if (!press.isOnRuler) return show(view.from + press.ns - ns, view.to - view.from);
    view.stretch = [Math.min(press.ns, ns), Math.max(press.ns, ns)];
    stretch.textContent = `${timeText(view.stretch[1] - view.stretch[0])} selected.`;
    paint();
  };
  const help = stretch.textContent;
  canvas.onpointerup = (event) => {
    if (press && !press.hasMoved) {
      const item = itemAt(event);
      [view.stretch, stretch.textContent] = [undefined, help];
      choose(item?.row ? item : undefined);
    }
    press = undefined;
  };
  canvas.onpointercancel = () => (press = undefined);
  // The plain wheel has to scroll the page. A pinch arrives as Ctrl and the wheel.
  canvas.onwheel = (event) => {
    if (!event.ctrlKey && !event.metaKey) return;
    event.preventDefault();
    zoom(1.004 ** Math.max(-200, Math.min(200, event.deltaY)), timeAt(event.offsetX));
  };
  canvas.onkeydown = (event) => {
    const ns = view.to - view.from;
    const pan = (share) => () => show(view.from + share * ns, ns);
    const act = { ArrowLeft: pan(-0.2), ArrowRight: pan(0.2), "+": () => zoom(0.5), "-": () => zoom(2) }[event.key];
    if (!act || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    act();
  };

  let matches = [];
  find.oninput = () => {
    const wanted = find.value.toLowerCase();
    matches = wanted ? spans.filter((span) => span.name.toLowerCase().includes(wanted)).sort((a, b) => a.from - b.from) : [];
    view.matches = wanted ? new Set(matches) : undefined;
    const ns = matches.reduce((sum, span) => sum + span.to - span.from, 0);
    found.textContent = wanted ? `${matches.length} shown, ${timeText(ns)}` : "";
    paint();
  };
  find.onkeydown = ({ key }) => {
    if (key === "Enter" && matches.length) goTo(matches[(matches.indexOf(view.chosen) + 1) % matches.length]);
  };

  document.addEventListener("click", ({ target }) => {
    if (target.dataset.zoom) return zoom(Number(target.dataset.zoom), view.chosen && view.chosen.to > view.from && view.chosen.from < view.to ? (view.chosen.from + view.chosen.to) / 2 : undefined);
    // All of a finding's card is its link, unless its text is being selected.
    const card = target.closest(".card");
    const link = target.closest("a[data-evidence], a[data-work]");
    if (card && !link && getSelection().isCollapsed) return card.querySelector("a[data-evidence]")?.click();
    if (!link) return;
    why.replaceChildren(...Array.from(card?.querySelectorAll(".column") ?? [], (part) => part.cloneNode(true)));
    show(0, length);
    goTo(spans[card ? data.evidence[link.dataset.evidence] : data.work[link.dataset.work]]);
  });

  lanes.style.height = height + 2 + "px";
  lanes.onscroll = paint;
  new ResizeObserver(paint).observe(lanes);
  for (const medium of ["(prefers-color-scheme: dark)", "print"]) matchMedia(medium).addEventListener("change", paint);
  choose(undefined);
}

if (document.getElementById("timeline")) startTimeline(JSON.parse(document.getElementById("timeline").textContent));

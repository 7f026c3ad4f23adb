// Plays the figures that views.py describes, and links them to the table of tracks.
"use strict";

const DRAG = matchMedia("(pointer: coarse)").matches ? false : "zoom"; // A finger must still scroll the page.
const CONFIG = {
  responsive: true,
  displaylogo: false,
  doubleClick: "reset",
  modeBarButtons: [["zoom2d", "pan2d", "resetScale2d", "toImage"]],
};

const $ = (selector) => document.querySelector(selector);
const all = (selector) => [...document.querySelectorAll(selector)];

function read(element) {
  return JSON.parse(element.textContent, (_, value) => {
    if (value?.packed === undefined) return value;
    const bytes = Uint8Array.from(atob(value.packed), (letter) => letter.charCodeAt(0));
    return Array.from(new (value.bits === 32 ? Float32Array : Float64Array)(bytes.buffer));
  });
}

const { times, start, views, charts } = read($("#report"));
const frames = all("script.frame");
const rows = all("#tracks tbody tr");
const trail = Math.max(12, Math.round(times.length / 25)); // scans
const crowded = rows.length > 30;
const state = { scan: start, row: null, timer: null };

// Some of a trace's points. The gaps between lines stay, so that they are not joined.
function pick(trace, wanted) {
  const gap = (i) => trace.play.role === "path" && Number.isNaN(trace.customdata[i]);
  const kept = [...trace.x.keys()].filter((i) => gap(i) || wanted(i));
  // An empty trace would drop out of the legend, and the figure would jump.
  const some = (values) => (Array.isArray(values) ? (kept.length ? kept.map((i) => values[i]) : [NaN]) : values);
  const points = ["x", "y", "customdata", "hovertext"].map((key) => [key, some(trace[key])]);
  if (trace.marker) points.push(["marker", { ...trace.marker, color: some(trace.marker.color) }]);
  return { ...trace, ...Object.fromEntries(points) };
}

// What to draw of a trace at this scan.
function present(trace) {
  const { play } = trace;
  if (!play) return [trace];
  if (play.role === "backdrop") return [state.timer && trace.x.length > 1000 ? pick(trace, (i) => i % 4 === 0) : trace];
  const track = Number(state.row?.dataset.track);
  if (play.role === "scan") {
    const points = pick(trace, (i) => play.scan[i] === state.scan);
    if (!points.customdata?.includes(track)) return [points];
    const ring = { symbol: "circle-open", size: 26, color: "#ffb627", line: { width: 2.5 } };
    return [points, { ...pick(points, (i) => points.customdata[i] === track), marker: ring, mode: "markers" }];
  }

  const now = times[state.scan];
  const slack = (now - (times[state.scan - 1] ?? now)) / 20;
  const since = times[Math.max(state.scan - trail, 0)];
  const recent = (i) => play.time[i] >= since - slack && play.time[i] <= now + slack;
  const bold = (part, width) => ({ ...part, line: { ...trace.line, width }, showlegend: false });
  const opacity = state.row ? 0.25 : 1;
  const parts = [{ ...bold(pick(trace, recent), crowded ? 2 : 3), opacity, showlegend: trace.showlegend }];
  if (play.whole) parts.unshift({ ...bold(trace, 1.5), opacity: (crowded ? 0.4 : 0.85) * opacity });
  if (trace.customdata.includes(track)) {
    const chosen = pick(trace, (i) => trace.customdata[i] === track && (play.whole || recent(i)));
    parts.push({ ...bold(chosen, 4), name: "Selected" });
  }
  return parts;
}

function draw(element, data, layout) {
  // Plotly writes into the layout that it is given. `uirevision` keeps the reader's zoom.
  return Plotly.react(element, data, { ...structuredClone(layout), uirevision: "kept", dragmode: DRAG }, CONFIG);
}

function timeMarks() {
  const tall = { yref: "paper", y0: 0, y1: 1 };
  const now = times[state.scan];
  const marks = [{ ...tall, type: "line", x0: now, x1: now, line: { color: "#16202e", width: 1 } }];
  if (!state.row) return marks;
  const { start: x0, end: x1 } = state.row.dataset;
  return [...marks, { ...tall, type: "rect", x0, x1, fillcolor: "#1f6fd0", opacity: 0.1, line: { width: 0 } }];
}

function show(scan = state.scan) {
  state.scan = scan;
  const frame = frames.length ? read(frames[scan]) : null;
  all(".view").forEach((element, index) => {
    const { data, layout, kind } = views[index];
    const traces = data.flatMap(present);
    draw(element, traces, kind === "frame" ? { ...layout, ...frame.picture } : layout);
    const count = traces.find((trace) => trace.play?.counted)?.x.filter(Number.isFinite).length ?? 0;
    element.parentNode.querySelector("span").textContent = `${count} detection${count === 1 ? "" : "s"} drawn`;
  });
  if (frame) draw($("#cut"), frame.cut.data, frame.cut.layout);
  if (charts.counts) Plotly.relayout($("#counts"), { shapes: timeMarks() });
  const step = (times.at(-1) - times[0]) / times.length;
  $("#scrub").value = scan;
  $("#clock").value = `${(times[scan] ?? 0).toFixed(step < 0.01 ? 3 : step < 0.1 ? 2 : 1)} s`;
}

function play(on) {
  clearTimeout(state.timer);
  const pause = Math.min(Math.max(15000 / times.length, 40), 300); // ms
  const advance = () => {
    state.timer = setTimeout(advance, pause);
    show((state.scan + 1) % times.length);
  };
  state.timer = on ? setTimeout(advance, 0) : null;
  $("#play").ariaPressed = String(on);
}

function seek(time) {
  const gaps = times.map((each) => Math.abs(each - time));
  show(gaps.indexOf(Math.min(...gaps)));
}

function select(row) {
  state.row = row === state.row ? null : row;
  for (const each of rows) each.ariaSelected = String(each === state.row);
  $("#selected").hidden = !state.row;
  if (!state.row) return show();
  const { track, start, end } = row.dataset;
  $("#selected").textContent = `Track ${track} ×`;
  const now = times[state.scan];
  seek(now >= +start && now <= +end ? now : (+start + +end) / 2);
}

function sortBy(heading) {
  const sign = heading.ariaSort === "descending" ? 1 : -1;
  for (const each of all("#tracks th")) each.ariaSort = null;
  heading.ariaSort = sign > 0 ? "ascending" : "descending";
  const key = (row) => row.cells[heading.cellIndex].dataset.key;
  $("#tracks tbody").append(...rows.sort((a, b) => sign * (key(a) - key(b))));
}

for (const [name, { data, layout }] of Object.entries(charts)) draw($(`#${name}`), data, layout);
show();

$("#play").onclick = () => {
  play(!state.timer);
  show();
};
$("#scrub").oninput = (event) => {
  play(false);
  show(+event.target.value);
};
$("#selected").onclick = () => select(null);
$("#counts")?.on("plotly_click", ({ points }) => seek(points[0].x));
for (const heading of all("#tracks th")) heading.onclick = () => sortBy(heading);
for (const row of rows) {
  row.onclick = () => select(row);
  row.onkeydown = (event) => event.key === "Enter" && select(row);
}
for (const element of all(".view")) {
  element.on("plotly_click", ({ points }) => {
    const row = rows.find((each) => +each.dataset.track === points[0].customdata);
    if (row) select(row);
  });
}

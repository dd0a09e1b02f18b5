#include "profile/report_page.h"

#include "base/text.h"

namespace transom {
namespace {

constexpr std::string_view page_head = R"html(<!DOCTYPE html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
      content="default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'">
<title>Transom profile</title>
<style>
  :root { --computing: #c3cad3; --moving: #2368b0; --waiting: #e08a1e; }
  body { font: 15px/1.45 system-ui, sans-serif; color: #1c2430; background: white;
         max-width: 1120px; margin: 0 auto; padding: 16px 24px 48px; }
  h1 { font-size: 24px; margin-bottom: 0; }
  h2 { font-size: 18px; margin: 32px 0 4px; }
  p { margin: 4px 0 8px; }
  .note, small, th, .axis { color: #566170; font-size: 13px; }
  #advice p { background: #fdf3e3; border-left: 4px solid var(--waiting); padding: 8px 12px;
              overflow-wrap: anywhere; }
  .pair { display: grid; grid-template-columns: repeat(auto-fit, minmax(min(420px, 100%), 1fr));
          gap: 0 48px; }
  .scrolls { overflow-x: auto; }
  table { border-collapse: collapse; width: 100%; font-variant-numeric: tabular-nums; }
  th, td { padding: 4px 8px; border-bottom: 1px solid #e3e7ec; text-align: right;
           white-space: nowrap; vertical-align: top; }
  .text { text-align: left; }
  .place { text-align: left; white-space: normal; overflow-wrap: anywhere; min-width: 160px; }
  .place small { display: block; max-height: 3em; overflow: hidden; }
  .bar { width: 120px; }
  .bar div { height: 12px; margin-top: 5px; background: var(--moving); }
  th button { all: unset; cursor: pointer; }
  th button:focus-visible, th button:hover { text-decoration: underline; }
  th[aria-sort] button::after { content: " \25be"; }
  .chart { display: grid; grid-template-columns: auto 1fr; gap: 2px 6px; max-width: 520px; }
  canvas { width: 100%; aspect-ratio: 1; image-rendering: pixelated; outline: 1px solid #c3cad3; }
  .axis { display: flex; justify-content: space-between; }
  .axis.down { writing-mode: vertical-rl; }
  .key { display: inline-block; width: 12px; height: 12px; margin: 0 4px 0 10px; }
  .key.scale { width: 120px; margin: 0 6px; background: linear-gradient(90deg, #dbe9f6, #08306b); }
</style>
<h1>Transom profile</h1>
<p id="job"></p>
<noscript>This page needs JavaScript. The same figures are in profile.json.</noscript>
<div id="advice"></div>

<h2>Call sites</h2>
<p class="note">Summed over all PEs. Counts and bytes are exact; the time of quick calls is sampled.</p>
<div class="scrolls"><table id="sites"></table></div>
<p><button id="more" hidden></button></p>

<div class="pair">
<section>
  <h2>Traffic</h2>
  <p class="note" id="scale"></p>
  <div class="chart">
    <div class="axis down" id="from"></div>
    <canvas id="traffic" role="img" aria-label="Heat map of the bytes between PEs"></canvas>
    <div></div><div class="axis" id="to"></div>
  </div>
  <p class="note" id="cell">Point at a cell for its bytes. A collective counts with what each member needs of a PE.</p>
</section>
<section>
  <h2>Time of each PE</h2>
  <p class="note"><span class="key" style="background: var(--moving)"></span>moving data
    <span class="key" style="background: var(--waiting)"></span>waiting
    <span class="key" style="background: var(--computing)"></span>computing</p>
  <div class="chart">
    <div class="axis down" id="pes"></div>
    <canvas id="times" role="img" aria-label="Bars of each PE's time"></canvas>
    <div></div><div class="axis" id="span"></div>
  </div>
  <p class="note" id="row">Point at a bar for its times.</p>
</section>
<section><h2>Message sizes</h2><table id="sizes"></table></section>
<section><h2>Routes</h2><table id="routes"></table></section>
</div>

<h2>Who arrives last at collectives</h2>
<p class="note">The PE that spends the least time in a collective is the one that the others wait for.</p>
<div class="scrolls"><table id="last"></table></div>

<script type="application/json" id="profile">
)html";

// Names reach the page only as text nodes, never as markup.
constexpr std::string_view page_tail = R"html(</script>
<script>
"use strict";
const byId = id => document.getElementById(id);
const profile = JSON.parse(byId("profile").textContent);

function element(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), {className});
  made.append(...children);
  return made;
}

const largest = numbers => numbers.reduce((a, b) => Math.max(a, b), 0);
const sum = numbers => numbers.reduce((a, b) => a + b, 0);
const count = number => number.toLocaleString("en-US");
const counted = (number, noun) => `${count(number)} ${noun}${number == 1 ? "" : "s"}`;
const percent = share => (100 * share).toFixed(1) + "%";
const rounded = number => String(number < 100 ? Number(number.toPrecision(3)) : Math.round(number));

function scaled(number, step, units) {
  let unit = 0;
  for (; number >= step && unit < units.length - 1; ++unit) number /= step;
  return `${rounded(number)} ${units[unit]}`;
}
const bytes = number => scaled(number, 1024, ["B", "KiB", "MiB", "GiB", "TiB", "PiB"]);
const time = seconds => seconds ? scaled(seconds * 1e9, 1000, ["ns", "\u00b5s", "ms", "s"]) : "0 s";

function bar(share) {
  const made = element("div", "");
  made.style.width = percent(share);
  return made;
}

function place(site) {
  const made = element("span", "", site.place, element("small", "", site.line ? site.function : ""));
  made.title = `${site.file}\n${site.function}`.trim();
  return made;
}

// A column is [heading, class, cell of a row, and optionally a number to sort by].
function table(id, columns, rows, sortedBy, limit = Infinity) {
  const head = element("tr", "", ...columns.map(column => {
    const [heading, className, , key] = column;
    const cell = element("th", className, key ? element("button", "", heading) : heading);
    if (column === sortedBy) cell.setAttribute("aria-sort", "descending");
    if (key) cell.onclick = () => table(id, columns, rows, column, limit);
    return cell;
  }));
  if (sortedBy) rows.sort((a, b) => sortedBy[3](b) - sortedBy[3](a));
  const body = rows.slice(0, limit).map(row => element("tr", "",
      ...columns.map(([, className, cell]) => element("td", className, cell(row)))));
  byId(id).replaceChildren(...rows.length ? [head, ...body] : [element("caption", "text", "None.")]);
}

function showSites(limit) {
  const longest = largest(profile.sites.map(site => site.seconds)) || 1;
  const columns = [
    ["Call", "text", site => site.call],
    ["Where", "place", place],
    ["Calls", "", site => count(site.count), site => site.count],
    ["Bytes", "", site => bytes(site.bytes), site => site.bytes],
    ["Per call", "", site => time(site.seconds / site.count), site => site.seconds / site.count],
    ["Time", "", site => time(site.seconds), site => site.seconds],
    ["Of the run", "", site => percent(site.share)],
    ["", "bar", site => bar(site.seconds / longest)]];
  table("sites", columns, [...profile.sites], columns[5], limit);
  Object.assign(byId("more"), {hidden: profile.sites.length <= limit,
      textContent: `Show all ${count(profile.sites.length)}`, onclick: () => showSites(Infinity)});
}

// A chart has at most 128 rows, so in a larger job a row stands for several PEs or hosts.
function groupsOf(total, noun) {
  const size = Math.ceil(total / 128);
  return Array.from({length: Math.ceil(total / size)}, (_, i) => {
    const first = i * size, end = Math.min(total, first + size);
    const name = end - first == 1 ? `${noun} ${first}` : `${noun}s ${first}-${end - 1}`;
    return {name, of: list => list.slice(first, end)};
  });
}

function axis(id, ...labels) {
  byId(id).replaceChildren(...labels.map(label => element("span", "", label)));
}

// Calls `describe` with the row and column under the pointer, and shows its answer.
function onPointing(canvas, rows, id, describe) {
  const index = share => Math.max(0, Math.min(rows - 1, Math.floor(share * rows)));
  canvas.onpointermove = event => {
    const box = canvas.getBoundingClientRect();
    byId(id).textContent = describe(index((event.clientY - box.top) / box.height),
                                    index((event.clientX - box.left) / box.width));
  };
}

function showTraffic() {
  const noun = profile.traffic_by == "pe" ? "PE" : "host";
  const total = profile.bytes_between.length;
  const groups = groupsOf(total, noun);
  const cells = groups.map(from => groups.map(
      to => sum(from.of(profile.bytes_between).map(row => sum(to.of(row))))));
  const most = largest(cells.flat());
  const least = cells.flat().reduce((a, b) => b ? Math.min(a, b) : a, most);
  const isLabelled = groups.length <= 8;
  const pitch = isLabelled ? Math.floor(1024 / groups.length) : 1, gap = isLabelled ? 2 : 0;
  const side = pitch * groups.length;
  const canvas = Object.assign(byId("traffic"), {width: side, height: side});
  if (isLabelled) canvas.style.imageRendering = "auto";
  const pen = Object.assign(canvas.getContext("2d"),
                            {font: "24px sans-serif", textAlign: "center", textBaseline: "middle"});
  cells.forEach((row, y) => row.forEach((cell, x) => {
    if (cell == 0) return;
    // The scale spans at least a factor of two, so that nearly even traffic looks even.
    const depth = 1 - Math.log(most / cell) / Math.log(Math.max(most / least, 2));
    const mix = (light, dark) => light + (dark - light) * depth;
    pen.fillStyle = `rgb(${mix(219, 8)}, ${mix(233, 48)}, ${mix(246, 107)})`;
    pen.fillRect(x * pitch + gap, y * pitch + gap, pitch - 2 * gap, pitch - 2 * gap);
    pen.fillStyle = depth > 0.5 ? "white" : "black";
    if (isLabelled) pen.fillText(bytes(cell), (x + 0.5) * pitch, (y + 0.5) * pitch);
  }));
  byId("scale").append(...most == 0 ? ["No data has moved."] :
      [bytes(Math.min(least, most / 2)), element("span", "key scale"), bytes(most),
       ", logarithmic; white is none"]);
  axis("from", "0", `from ${noun}`, count(total - 1));
  axis("to", "0", `to ${noun}`, count(total - 1));
  onPointing(canvas, groups.length, "cell",
      (y, x) => `From ${groups[y].name} to ${groups[x].name}: ${bytes(cells[y][x])}`);
}

function showTimes() {
  const parts = ["moving", "waiting", "computing"];
  const groups = groupsOf(profile.pes.length, "PE");
  const rows = groups.map(group => group.of(profile.pes))
      .map(pes => parts.map(part => sum(pes.map(pe => pe[part])) / pes.length));
  const pitch = Math.floor(512 / rows.length), gap = pitch >= 8 ? Math.ceil(pitch / 10) : 0;
  const canvas = Object.assign(byId("times"), {width: 512, height: pitch * rows.length});
  const pen = canvas.getContext("2d");
  const colours = parts.map(part => getComputedStyle(canvas).getPropertyValue(`--${part}`));
  rows.forEach((row, y) => row.reduce((x, seconds, part) => {
    const width = canvas.width * seconds / (profile.seconds || 1);
    pen.fillStyle = colours[part];
    pen.fillRect(x, y * pitch + gap / 2, width, pitch - gap);
    return x + width;
  }, 0));
  axis("pes", "0", "PE", count(profile.pes.length - 1));
  axis("span", "0 s", time(profile.seconds));
  onPointing(canvas, rows.length, "row", y =>
      `${groups[y].name}: ${parts.map((part, i) => `${time(rows[y][i])} ${part}`).join(", ")}`);
}

byId("job").textContent = `${counted(profile.pes.length, "PE")} on ` +
    `${counted(profile.hosts.length, "host")}, for ${time(profile.seconds)}.`;
byId("advice").append(...profile.advice.map(sentence => element("p", "", sentence + ".")));
showSites(20);
showTraffic();
showTimes();
const commonest = largest(profile.sizes.map(size => size.count));
table("sizes", [
  ["Size", "text", size => size.most <= 1 ? bytes(size.most) :
      `${bytes(size.least)} to under ${bytes(size.most + 1)}`],
  ["Calls", "", size => count(size.count)],
  ["", "bar", size => bar(size.count / commonest)]], profile.sizes);
table("routes", [
  ["Route", "text", route => route.route],
  ["Calls", "", route => count(route.count)],
  ["Bytes", "", route => bytes(route.bytes)]], profile.routes);
table("last", [
  ["Call", "text", site => site.call],
  ["Where", "place", place],
  ["Arrives last", "text", site =>
      `PE ${site.arrives_last} on ${profile.hosts[profile.pes[site.arrives_last].host]}`],
  ["Its time", "", site => time(site.least_seconds)],
  ["Mean", "", site => time(site.seconds / site.pes)],
  ["Longest", "", site => time(site.most_seconds)]],
  profile.sites.filter(site => "arrives_last" in site), undefined, 20);
</script>
</html>
)html";

}  // namespace

std::string report_page(std::string_view json) { return concat(page_head, json, page_tail); }

}  // namespace transom

// Filters, search, the list of findings and the keyboard. Only the rows in sight are in the page.

const ROW_HEIGHT = 68; // as in the style sheet
const MOST_FOLDERS = 40;
const [list, rows, search, clear] = ["list", "rows", "search", "clear"].map((id) => document.getElementById(id));

// Folders are cut off at the greatest depth that leaves a list short enough to read.
function folderOf() {
  const paths = [...new Set(report.findings.map((it) => it.place.path))];
  const cut = (path, depth) => path.split("/").slice(0, -1).slice(0, depth).join("/") || ".";
  let depth = 12;
  while (depth > 1 && new Set(paths.map((path) => cut(path, depth))).size > MOST_FOLDERS) depth--;
  return (finding) => cut(finding.place.path, depth);
}

const facets = Object.entries({
  Severity: (it) => it.severity,
  Confirmation: (it) => it.confirmation || "not tried",
  Confidence: (it) => it.confidence,
  Detector: (it) => it.detector,
  Lane: (it) => it.lane,
  Folder: folderOf(),
}).map(([title, valueOf]) => ({ title, values: report.findings.map(valueOf), chosen: new Set(), labels: new Map() }));

const haystacks = report.findings.map((it) =>
  [it.id, it.detector, it.message, ...[it.place, ...it.members].flatMap((at) => [at.position, at.function])]
    .join(" ").replaceAll("`", "").toLowerCase());

let visible = [];
let selected = null;

function facetNode(facet) {
  const values = [...new Set(facet.values)];
  if (facet.title !== "Severity") values.sort();
  for (const value of values) {
    const box = Object.assign(element("input"), { type: "checkbox" });
    box.onchange = () => {
      facet.chosen[box.checked ? "add" : "delete"](value);
      narrow();
    };
    const label = element("label", "", box, element("span", "", value), element("span", "dim"));
    facet.labels.set(value, Object.assign(label, { title: value }));
  }
  const isIdle = !values.length || (values.length === 1 && values[0] === "not tried");
  return Object.assign(element("fieldset", "", element("legend", "", facet.title), [...facet.labels.values()]), { hidden: isIdle });
}

// A value's count is what choosing it would show, given the other facets and the search.
function applyFilters() {
  const words = search.value.replaceAll("`", "").toLowerCase().split(/\s+/).filter(Boolean);
  const counts = facets.map(() => new Map());
  visible = report.findings.filter((_, index) => {
    if (!words.every((word) => haystacks[index].includes(word))) return false;
    const against = facets.filter((it) => it.chosen.size && !it.chosen.has(it.values[index]));
    facets.forEach((facet, number) => {
      const value = facet.values[index];
      if (against.every((it) => it === facet)) counts[number].set(value, (counts[number].get(value) ?? 0) + 1);
    });
    return !against.length;
  });
  facets.forEach((facet, number) => facet.labels.forEach((label, value) => {
    label.firstChild.checked = facet.chosen.has(value);
    label.lastChild.textContent = (counts[number].get(value) ?? 0).toLocaleString("en");
    label.classList.toggle("empty", !counts[number].has(value));
  }));
  document.getElementById("count").value = `${visible.length.toLocaleString("en")} of ${report.findings.length.toLocaleString("en")}`;
  clear.hidden = !words.length && facets.every((it) => !it.chosen.size);
  rows.style.height = `${visible.length * ROW_HEIGHT}px`;
}

function narrow() {
  applyFilters();
  select(visible.includes(selected) ? selected : visible[0]);
}

function clearFilters() {
  search.value = "";
  facets.forEach((facet) => facet.chosen.clear());
}

function drawRows() {
  const first = Math.max(Math.floor(list.scrollTop / ROW_HEIGHT) - 3, 0);
  const count = Math.ceil(list.clientHeight / ROW_HEIGHT) + 7;
  rows.replaceChildren(...visible.slice(first, first + count).map((finding, offset) => {
    const row = element("div", `row ${finding.severity}`,
      element("div", "", stateBadge(finding), element("b", "", finding.detector), " ", element("span", "dim", finding.place.function)),
      element("div", "", prose(finding.message)),
      element("div", "dim", finding.place.position));
    row.style.top = `${(first + offset) * ROW_HEIGHT}px`;
    row.setAttribute("role", "option");
    row.setAttribute("aria-selected", finding === selected);
    return Object.assign(row, { id: `row-${first + offset}`, title: finding.message, onclick: () => select(finding) });
  }));
}

// Without a finding, the summary is shown.
function select(finding) {
  selected = finding ?? null;
  const index = visible.indexOf(selected);
  if (selected) {
    const top = index * ROW_HEIGHT;
    list.scrollTop = Math.min(Math.max(list.scrollTop, top + ROW_HEIGHT - list.clientHeight), top);
    showFinding(selected);
  } else {
    showSummary((detector) => {
      clearFilters();
      facets.find((it) => it.title === "Detector").chosen.add(detector);
      narrow();
    });
  }
  list.setAttribute("aria-activedescendant", selected ? `row-${index}` : "");
  drawRows();
  // Browsers limit how often the address may change, and a key that is held down repeats faster.
  clearTimeout(select.timer);
  select.timer = setTimeout(() => history.replaceState(null, "", `#${selected?.id ?? ""}`), 150);
}

function moveSelection(by) {
  select(visible[Math.max(0, Math.min(visible.length - 1, visible.indexOf(selected) + by))]);
}

function followAddress() {
  clearFilters();
  applyFilters();
  select(report.findings.find((it) => `#${it.id}` === location.hash));
}

const ACTIONS = new Map([
  [["ArrowDown", "j"], () => moveSelection(1)],
  [["ArrowUp", "k"], () => moveSelection(-1)],
  [["ArrowRight", "l"], () => moveStep(1)],
  [["ArrowLeft", "h"], () => moveStep(-1)],
  [["/"], () => search.select()],
  [["s"], () => select(null)],
].flatMap(([names, action]) => names.map((name) => [name, action])));

document.onkeydown = (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.target === search) {
    if (!["Enter", "Escape", "ArrowDown"].includes(event.key)) return;
    list.focus();
  } else if (ACTIONS.has(event.key)) ACTIONS.get(event.key)();
  else return;
  event.preventDefault();
};

const gapsButton = document.getElementById("gaps-button");
if (report.gaps.length) {
  const [worst, ...others] = report.gaps;
  gapsButton.textContent = worst.heading + (others.length ? ", and other gaps" : "");
  Object.assign(gapsButton, { hidden: false, className: worst.severity === "note" ? "plain" : worst.severity });
}
gapsButton.onclick = document.getElementById("summary-button").onclick = () => select(null);
clear.onclick = () => {
  clearFilters();
  narrow();
};
search.oninput = narrow;
list.onscroll = window.onresize = drawRows;
window.onhashchange = followAddress;
document.getElementById("filters").append(...facets.map(facetNode));
followAddress();

// The list of findings, the browser's history and the keyboard. Only the rows in sight are in the page.

const ROW_HEIGHT = 68; // as in the style sheet
const [list, rows] = ["list", "rows"].map((id) => document.getElementById(id));

let visible = [];
let selected = null;

function tail(tag, text) {
  return element(tag, "dim tail", Object.assign(element("bdi", "", text), { dir: "ltr" }));
}

function drawRows() {
  const first = Math.max(Math.floor(list.scrollTop / ROW_HEIGHT) - 3, 0);
  const count = Math.ceil(list.clientHeight / ROW_HEIGHT) + 7;
  rows.replaceChildren(...visible.slice(first, first + count).map((finding, offset) => {
    const row = element("div", `row ${finding.severity}`,
      element("div", "head", element("b", "", finding.detector), tail("span", finding.place.function), stateBadge(finding)),
      element("div", "", prose(finding.message)),
      tail("div", finding.place.position));
    row.style.top = `${(first + offset) * ROW_HEIGHT}px`;
    row.setAttribute("role", "option");
    row.setAttribute("aria-selected", finding === selected);
    return Object.assign(row, { id: `row-${first + offset}`, title: finding.message, onclick: () => go(finding) });
  }));
}

function refilter() {
  visible = applyFilters();
  rows.style.height = `${visible.length * ROW_HEIGHT}px`;
}

// Without a finding, the summary is shown.
function show(finding, missingId = "") {
  selected = finding ?? null;
  const index = visible.indexOf(selected);
  if (selected) {
    const top = index * ROW_HEIGHT;
    list.scrollTop = Math.min(Math.max(list.scrollTop, top + ROW_HEIGHT - list.clientHeight), top);
    showFinding(selected);
  } else {
    showSummary((detector) => {
      setFilters({ detector });
      narrow();
    }, missingId);
  }
  list.setAttribute("aria-activedescendant", selected ? `row-${index}` : "");
  drawRows();
}

let lastGesture = "";
let pendingAddress = null;

function writePendingAddress() {
  if (pendingAddress !== null) history.replaceState(null, "", pendingAddress);
  pendingAddress = null;
}

// Each move is an entry of the history. Typing a search, or holding a key down, is one move.
function go(finding, gesture = "") {
  show(finding);
  const query = filtersAsQuery();
  const address = `#${selected?.id ?? ""}${query && "?"}${query}`;
  if (gesture === "holding") {
    // Browsers limit how often the address may change, and a key repeats faster.
    if (pendingAddress === null) setTimeout(writePendingAddress, 400);
    pendingAddress = address;
  } else {
    writePendingAddress();
    const isSameMove = (gesture && gesture === lastGesture) || address === (location.hash || "#");
    history[isSameMove ? "replaceState" : "pushState"](null, "", address);
  }
  lastGesture = gesture;
}

function narrow(gesture) {
  refilter();
  go(visible.includes(selected) ? selected : visible[0], gesture);
}

function moveSelection(by, event) {
  go(visible[Math.max(0, Math.min(visible.length - 1, visible.indexOf(selected) + by))], event.repeat ? "holding" : "");
}

function followAddress() {
  const [, id, query] = location.hash.match(/^#?([^?]*)\??(.*)/);
  const finding = report.findings.find((it) => it.id === id);
  [lastGesture, pendingAddress] = ["", null];
  setFilters(query);
  refilter();
  if (finding && !visible.includes(finding)) {
    setFilters("");
    refilter();
  }
  show(finding, finding ? "" : id);
}

const ACTIONS = new Map([
  [["ArrowDown", "j"], (event) => moveSelection(1, event)],
  [["ArrowUp", "k"], (event) => moveSelection(-1, event)],
  [["ArrowRight", "l"], () => moveStep(1)],
  [["ArrowLeft", "h"], () => moveStep(-1)],
  [["/"], () => search.select()],
  [["s"], () => go(null)],
].flatMap(([names, action]) => names.map((name) => [name, action])));

document.onkeydown = (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.target === search) {
    if (!["Enter", "Escape", "ArrowDown"].includes(event.key)) return;
    list.focus();
  } else if (ACTIONS.has(event.key)) ACTIONS.get(event.key)(event);
  else return;
  event.preventDefault();
};

const gapsButton = document.getElementById("gaps-button");
if (report.gaps.length) {
  const [worst, ...others] = report.gaps;
  gapsButton.textContent = worst.heading + (others.length ? ", and other gaps" : "");
  Object.assign(gapsButton, { hidden: false, className: worst.severity === "note" ? "plain" : worst.severity });
}
gapsButton.onclick = document.getElementById("summary-button").onclick = () => go(null);
clear.onclick = () => {
  setFilters("");
  narrow();
};
search.oninput = () => narrow("typing");
list.onscroll = window.onresize = drawRows;
window.onhashchange = followAddress;
document.getElementById("filters").append(...facets.map((facet) => facetNode(facet, narrow)));
followAddress();

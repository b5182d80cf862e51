// Filters and search: which findings are in the list, and how that is spelt in the address.

const MOST_FOLDERS = 40;
const TOP_FOLDER = ".";
const [search, clear] = ["search", "clear"].map((id) => document.getElementById(id));

// A finding is in its own folder and in each above it, down to the depth that keeps the list short.
function foldersOf() {
  const above = (path) => {
    const parts = path.split("/").slice(0, -1);
    return parts.length ? parts.map((_, index) => parts.slice(0, index + 1).join("/") || "/") : [TOP_FOLDER];
  };
  const chains = [...new Set(report.findings.map((it) => it.place.path))].map((path) => [path, above(path)]);
  const files = new Map();
  for (const [, chain] of chains) for (const folder of chain) files.set(folder, (files.get(folder) ?? 0) + 1);
  // A folder that holds nothing but one other is shown with that one.
  const own = new Map(chains.map(([path, chain]) => [path, chain.filter((it, at) => files.get(it) !== files.get(chain[at + 1]))]));
  let depth = 12;
  while (depth > 1 && new Set([...own.values()].flatMap((it) => it.slice(0, depth))).size > MOST_FOLDERS) depth--;
  return (finding) => own.get(finding.place.path).slice(0, depth);
}

// A finding has one value of each, or a chain of them from the widest to the narrowest.
const facets = Object.entries({
  Severity: (it) => [it.severity],
  Confirmation: (it) => [it.confirmation || "not tried"],
  Confidence: (it) => [it.confidence],
  Detector: (it) => [it.detector],
  Lane: (it) => [it.lane],
  Folder: foldersOf(),
}).map(([title, valuesOf]) => ({ title, values: report.findings.map(valuesOf), chosen: new Set(), labels: new Map() }));

const haystacks = report.findings.map((it) => {
  const places = [it.place, ...it.members, ...it.steps].flatMap((at) => [at.position, at.function, at.message ?? ""]);
  return [it.id, it.detector, it.cwe ? `CWE-${it.cwe}` : "", it.message, ...places].join(" ").replaceAll("`", "").toLowerCase();
});

function facetNode(facet, onChange) {
  const chains = new Map(facet.values.flatMap((chain) => chain.map((value, depth) => [value, chain.slice(0, depth)])));
  const values = [...chains.keys()];
  const key = (value) => value.replaceAll("/", "\0"); // so that subfolders follow their folder
  if (facet.title !== "Severity") values.sort((a, b) => (key(a) < key(b) ? -1 : 1));
  for (const value of values) {
    const box = Object.assign(element("input"), { type: "checkbox" });
    box.onchange = () => {
      facet.chosen[box.checked ? "add" : "delete"](value);
      onChange();
    };
    const above = chains.get(value);
    const name = value === TOP_FOLDER ? "(top level)" : value.slice(above.at(-1)?.length ?? 0).replace(/^\/(?=.)/, above.length ? "" : "/");
    const label = element("label", "", box, element("span", "", name), element("span", "dim"));
    label.style.marginLeft = `${10 * above.length}px`;
    facet.labels.set(value, Object.assign(label, { title: value }));
  }
  const isIdle = !values.length || (values.length === 1 && values[0] === "not tried");
  return Object.assign(element("fieldset", "", element("legend", "", facet.title), [...facet.labels.values()]), { hidden: isIdle });
}

// The findings that pass. A value's count is what choosing it would show, given the other facets and the search.
function applyFilters() {
  const words = search.value.replaceAll("`", "").toLowerCase().split(/\s+/).filter(Boolean);
  const counts = facets.map(() => new Map());
  const passed = report.findings.filter((_, index) => {
    if (!words.every((word) => haystacks[index].includes(word))) return false;
    const against = facets.filter((it) => it.chosen.size && !it.values[index].some((value) => it.chosen.has(value)));
    facets.forEach((facet, number) => {
      if (!against.every((it) => it === facet)) return;
      for (const value of facet.values[index]) counts[number].set(value, (counts[number].get(value) ?? 0) + 1);
    });
    return !against.length;
  });
  facets.forEach((facet, number) => facet.labels.forEach((label, value) => {
    label.firstChild.checked = facet.chosen.has(value);
    label.lastChild.textContent = (counts[number].get(value) ?? 0).toLocaleString("en");
    label.classList.toggle("empty", !counts[number].has(value));
  }));
  document.getElementById("count").value = `${passed.length.toLocaleString("en")} of ${report.findings.length.toLocaleString("en")}`;
  clear.hidden = !words.length && facets.every((it) => !it.chosen.size);
  return passed;
}

function filtersAsQuery() {
  const chosen = facets.flatMap((facet) => [...facet.chosen].map((value) => [facet.title.toLowerCase(), value]));
  return String(new URLSearchParams(search.value ? [["q", search.value], ...chosen] : chosen));
}

// A value that this report lacks has no box to untick, so it is passed over.
function setFilters(query) {
  const given = new URLSearchParams(query);
  search.value = given.get("q") ?? "";
  for (const facet of facets) facet.chosen = new Set(given.getAll(facet.title.toLowerCase()).filter((it) => facet.labels.has(it)));
}

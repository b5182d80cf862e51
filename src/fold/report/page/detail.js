// The right-hand side: one finding, or the summary of the scan.

const detail = document.getElementById("detail");
const STATE_TONES = { "concrete-witness": "error", proved: "error", refuted: "note" };
const GAPS_AT_ONCE = 200;

// Moves through the trace, or through the members of a group, of the finding that is shown.
let moveStep = () => {};

// A message, in which names stand between backticks.
function prose(text) {
  return text.split(/`([^`]+)`/).map((part, index) => (index % 2 ? element("code", "", part) : part));
}

function button(className, onClick, ...children) {
  return Object.assign(element("button", className, ...children), { type: "button", onclick: onClick });
}

function stateBadge(finding, prefix = "") {
  const state = finding.confirmation;
  return state && element("span", `badge ${STATE_TONES[state] ?? "plain"}`, prefix + state);
}

function keys(...names) {
  return names.flatMap((name) => [element("kbd", "", name), " "]);
}

// Calls `show` with the index of the current item, now and after each move.
function stepper(noun, count, start, show) {
  let current = start;
  const label = element("span");
  const back = button("", () => moveStep(-1), "← Back");
  const next = button("", () => moveStep(1), "Next →");
  const go = (index, scrolls = true) => {
    current = Math.max(0, Math.min(count - 1, index));
    label.textContent = `${noun} ${current + 1} of ${count}`;
    back.disabled = current === 0;
    next.disabled = current === count - 1;
    show(current, scrolls);
  };
  moveStep = (by) => go(current + by);
  go(start, false);
  const help = element("span", "dim", keys("←", "→"), `${noun.toLowerCase()}s  `, keys("↑", "↓"), "findings");
  const node = element("div", "stepper", count > 1 && [back, next, label], help);
  return { node, go };
}

// A stretch ends where the trace leaves its function, or turns back.
function stretches(steps) {
  const found = [];
  steps.forEach((step, index) => {
    const before = steps[index - 1];
    const follows = before?.range && step.range && before.path === step.path
      && before.function === step.function && before.line <= step.line;
    if (follows) found.at(-1).push(step);
    else found.push([step]);
  });
  return found;
}

function traceNodes(finding) {
  const { steps } = finding;
  const labels = [];
  const lines = [];
  const nodeOf = (step, line) => {
    const index = steps.indexOf(step);
    const kind = index === steps.length - 1 ? "step fault" : "step";
    const number = steps.length > 1 && element("b", "", String(index + 1));
    lines[index] = line;
    return (labels[index] = button(kind, () => control.go(index), number, prose(step.message)));
  };
  const excerpts = stretches(steps).map((stretch) => excerptNode(stretch, nodeOf));
  const control = stepper("Step", steps.length, 0, (current, scrolls) => {
    labels.forEach((label, index) => label.setAttribute("aria-current", index === current));
    lines.forEach((line) => line?.classList.remove("current", "on-the-way"));
    lines[current]?.classList.add("current");
    lines[current]?.classList.toggle("on-the-way", current < steps.length - 1);
    if (scrolls) labels[current].scrollIntoView({ block: "nearest" });
  });
  const related = finding.members.slice(1).map((it) => element("li", "", element("code", "", `${it.position} ${it.function}`)));
  return [control.node, ...excerpts, related.length > 0 && element("div", "", element("h3", "", "Also here"), element("ul", "notes", related))];
}

function comparisonNodes(finding) {
  const [first, ...others] = finding.bodies;
  const title = (body) => {
    const note = body.range ? "" : " (missing, or changed since the scan)";
    return element("div", "", element("code", "", element("b", "", body.function)), element("div", "dim", body.position + note));
  };
  const frame = element("div");
  const control = stepper("Pair", others.length, 0, (current) => {
    frame.replaceChildren(...others[current].map((other, index) => element("div", "excerpt",
      element("div", "title pair", title(first[index]), title(other)), comparedRows(first[index], other))));
  });
  const links = finding.members.slice(1).map((it, index) => element("tr", "",
    element("td", "", button("", () => control.go(index), it.function)), element("td", "dim", it.position)));
  return [control.node, frame, others.length > 1 && element("table", "", links)];
}

function showFinding(finding) {
  const rule = report.rules[finding.detector];
  const tags = element("div", "tags",
    element("span", "badge", `${finding.severity}: ${finding.detector}`),
    [rule && `CWE-${rule.cwe}`, finding.lane].map((text) => text && element("span", "badge plain", text)),
    stateBadge(finding, "confirmation: "),
    element("code", "dim", finding.place.position));
  const manual = rule && element("details", "",
    element("summary", "", `About ${finding.detector}`),
    rule.text.split("\n\n").map((part) => (part.startsWith("    ") ? element("pre", "", part) : element("p", "", prose(part)))));
  const [control, ...code] = finding.bodies.length ? comparisonNodes(finding) : traceNodes(finding);
  // The buttons come first, so that neither scrolling nor the length of a message moves them.
  detail.replaceChildren(element("article", finding.severity,
    control,
    element("h2", "", prose(finding.message)),
    tags,
    element("ul", "notes", finding.notes.map((note) => element("li", "", prose(note)))),
    code,
    manual));
  detail.scrollTop = 0;
}

function gapNodes(group) {
  const table = element("table");
  const more = button("", showMore, "Show more");
  function showMore() {
    const entries = group.entries.slice(table.children.length, table.children.length + GAPS_AT_ONCE);
    for (const [subject, reason] of entries) {
      table.append(element("tr", "", element("td", "", element("code", "", subject)), element("td", "", prose(reason))));
    }
    more.hidden = table.children.length === group.entries.length;
  }
  showMore();
  return [element("p", "", element("span", `badge ${group.severity}`, group.heading)), table, more];
}

// `choose` narrows the list to one detector. `missingId` is that of a link which leads nowhere.
function showSummary(choose, missingId) {
  moveStep = () => {};
  const detectors = new Map();
  for (const { detector, severity } of report.findings) {
    if (!detectors.has(detector)) detectors.set(detector, { severity, count: 0 });
    detectors.get(detector).count++;
  }
  const most = Math.max(...[...detectors.values()].map((it) => it.count));
  const rows = [...detectors].map(([name, { severity, count }]) => {
    const bar = element("i");
    bar.style.width = `${(70 * count) / most}%`;
    return element("tr", severity,
      element("td", "", button("", () => choose(name), name)),
      element("td", "dim", prose(report.rules[name]?.headline ?? "")),
      element("td", "bar", bar, count.toLocaleString("en")));
  });
  const quiet = Object.keys(report.rules).filter((name) => !detectors.has(name));
  const missing = missingId && element("p", "missing warning", "This report has no finding with the ID ",
    element("code", "", missingId), ". It may have been fixed, suppressed or baselined, or be of another scan.");
  detail.replaceChildren(element("article", "",
    missing && Object.assign(missing, { role: "alert" }),
    element("h2", "", document.getElementById("totals").textContent),
    element("ul", "notes", report.remarks.map((remark) => element("li", "", prose(remark)))),
    Object.assign(element("h3", "", "Not analysed in full"), { id: "gaps" }),
    report.gaps.length ? report.gaps.flatMap(gapNodes) : element("p", "", "No unit failed, and no function was cut short."),
    element("h3", "", "By detector"),
    element("table", "", rows),
    quiet.length > 0 && element("p", "dim", `Selected, with no findings: ${quiet.join(", ")}.`),
    element("p", "dim", `Fold ${report.version}. No findings is not a proof of safety.`)));
  detail.scrollTop = 0;
}

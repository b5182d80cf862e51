// Source lines: colouring, excerpts, and two functions side by side.
"use strict";

const report = JSON.parse(document.getElementById("data").textContent);

// The only way that anything enters the page. Strings become text nodes, never markup.
function element(tag, className, ...children) {
  const node = document.createElement(tag);
  if (className) node.className = className;
  for (const child of children.flat()) if (child) node.append(child);
  return node;
}

const KEYWORDS = new Set(
  `and as async auto await bool break case catch char class const constexpr continue def default
  delete do double dyn elif else enum except export extern false False finally float fn for from
  function goto if impl import in inline int lambda let long loop match mod mut namespace new None
  not NULL null nullptr operator or private protected pub public raise return self short signed
  sizeof static struct switch template this throw trait true True try typedef typename union unsafe
  unsigned use using var virtual void volatile where while with yield`.split(/\s+/),
);
const FARTHEST_SHIFT = 150; // lines or tokens, beyond the difference in length
const HASH_COMMENTS = /\.(?:pyi?|sh|ya?ml|toml|env|cfg|ini)$/;

function tokenPattern(path) {
  const comment = HASH_COMMENTS.test(path) ? /#.*/ : /\/\/.*|\/\*.*?(?:\*\/|$)/;
  // A lone quote in Rust starts a lifetime.
  const single = path.endsWith(".rs") ? /'(?:\\.|[^'\\])'/ : /'(?:\\.|[^'\\])*'/;
  const string = `${/"(?:\\.|[^"\\])*"|`[^`]*`/.source}|${single.source}`;
  return new RegExp(`(${comment.source})|(${string})|(\\d[\\w.]*)|(#?[\\p{L}_][\\p{L}\\d_]*)|\\s+|.`, "gu");
}

// For each line from `first` to `last`, its number and its tokens.
function readLines(path, first, last) {
  const pattern = tokenPattern(path);
  const texts = [];
  for (let number = first; number <= last; number++) texts.push(report.sources[path][number]);
  const whole = texts.join("\n");
  // An excerpt may start in the middle of a comment.
  let inComment = !HASH_COMMENTS.test(path) && /^(?:(?!\/\*)[^])*(?:^|\s)\*+\//.test(whole);
  return texts.map((text, index) => {
    const tokens = [];
    pattern.lastIndex = 0;
    if (inComment) {
      const end = text.indexOf("*/");
      inComment = end < 0;
      pattern.lastIndex = inComment ? text.length : end + 2;
      tokens.push({ text: text.slice(0, pattern.lastIndex), kind: "comment", start: 0 });
    }
    for (let found; (found = pattern.exec(text)); ) {
      const [token, comment, string, number, word] = found;
      let kind = comment ? "comment" : string ? "string" : number ? "number" : "";
      if (word && (KEYWORDS.has(word) || word[0] === "#")) kind = "keyword";
      else if (word && text[pattern.lastIndex] === "(") kind = "call";
      if (comment?.startsWith("/*")) inComment = !comment.endsWith("*/");
      tokens.push({ text: token, kind, start: found.index });
    }
    return { number: first + index, tokens };
  });
}

function lineNode(line, markOf) {
  const spans = line.tokens.map((token) => {
    const classes = `${token.kind} ${markOf(token)}`.trim();
    return classes ? element("span", classes, token.text) : token.text;
  });
  return element("div", "line", element("span", "", String(line.number)), element("span", "", spans));
}

function isAt(token, offset) {
  return token.start <= offset && offset < token.start + token.text.length;
}

// The steps of one stretch of a trace, each below its line. `nodeOf` makes a step's label.
function excerptNode(steps, nodeOf) {
  const { path, range } = steps[0];
  const code = element("div", "code");
  const title = element("div", "title", element("code", "", range ? path : steps[0].position));
  if (steps[0].function) title.append(element("span", "dim", " in "), element("code", "", steps[0].function));
  if (!range && steps[0].line) title.append(element("span", "dim", " (missing, or changed since the scan)"));
  if (!range) code.append(...steps.map((step) => nodeOf(step, null)));
  let shown = 0;
  for (const step of range ? steps : []) {
    const [first, last] = step.range;
    if (shown && first > shown + 1) code.append(element("div", "line skipped", element("span", "", "⋯"), element("span")));
    for (const line of readLines(path, first, last).filter((it) => it.number > shown)) {
      const here = steps.filter((it) => it.line === line.number);
      const node = lineNode(line, (token) => (here.some((it) => isAt(token, it.offset)) ? "pointed" : ""));
      code.append(node, ...here.map((it) => nodeOf(it, node)));
    }
    shown = Math.max(shown, last);
  }
  return element("div", "excerpt", title, code);
}

// Pairs the items of two lists so that the sum of `likeness` is greatest. A gap is undefined.
// Only pairs near the diagonal are weighed, so that long functions stay quick.
function align(left, right, likeness) {
  const below = Math.max(left.length - right.length, 0) + FARTHEST_SHIFT;
  const above = Math.max(right.length - left.length, 0) + FARTHEST_SHIFT;
  const start = (i) => Math.max(i - below, 0);
  const end = (i) => Math.min(i + above, right.length);
  const sums = Array.from({ length: left.length + 1 }, (_, i) => new Float64Array(end(i) - start(i) + 1));
  const best = (i, j) => sums[i][j - start(i)] ?? -1;
  for (let i = left.length - 1; i >= 0; i--) {
    for (let j = Math.min(end(i), right.length - 1); j >= start(i); j--) {
      sums[i][j - start(i)] = Math.max(best(i + 1, j), best(i, j + 1), best(i + 1, j + 1) + likeness(left[i], right[j]));
    }
  }
  const pairs = [];
  for (let i = 0, j = 0; i < left.length || j < right.length; ) {
    const score = i < left.length && j < right.length ? likeness(left[i], right[j]) : 0;
    if (score && best(i, j) === best(i + 1, j + 1) + score) pairs.push([left[i++], right[j++]]);
    else if (i < left.length && best(i, j) === best(i + 1, j)) pairs.push([left[i++], undefined]);
    else pairs.push([undefined, right[j++]]);
  }
  return pairs;
}

function bodyOf(place) {
  return (place.range ? readLines(place.path, ...place.range) : []).map((line) => {
    const words = line.tokens.filter((token) => token.text.trim());
    return { ...line, words, texts: new Set(words.map((token) => token.text)) };
  });
}

function lineLikeness(a, b) {
  let shared = 0;
  for (const text of a.texts) shared += b.texts.has(text);
  return a.texts.size || b.texts.size ? shared / Math.max(a.texts.size, b.texts.size) : 0.1;
}

function comparedRows(left, right) {
  return align(bodyOf(left), bodyOf(right), lineLikeness).map((pair) => {
    const [a, b] = pair.map((line) => line?.words ?? []);
    const kept = new Set(align(a, b, (x, y) => +(x.text === y.text)).filter(([x, y]) => x && y).flat());
    const isChanged = (token) => token.text.trim() && !kept.has(token);
    const cells = pair.map((line) => {
      if (!line) return element("div", "line skipped");
      const node = lineNode(line, (token) => (isChanged(token) ? "changed" : ""));
      node.classList.toggle("differs", line.words.some(isChanged));
      return node;
    });
    return element("div", "pair", cells);
  });
}

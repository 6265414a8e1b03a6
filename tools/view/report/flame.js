// The flame graph. A node is [name, ns, calls, is estimated, children].
"use strict";

const ROW_PIXELS = 20;
const LEAST_DRAWN = 0.001;

function colourOf(text) {
  let hash = 0;
  for (const character of text) hash = (hash * 31 + character.codePointAt(0)) % 9973;
  return `hsl(${12 + (hash % 38)} 85% ${66 + (hash % 11)}%)`;
}

// Adds the graph to `section`, and returns the function that draws it again.
function flameGraph(section, root) {
  const found = add(section.firstChild, "span", "", "sum");
  const status = add(section, "p", "", "status");
  const graph = add(section, "div", "", "flame");
  const namesOf = (node) => (node === root ? ["all", "all"] : data.names[node[0]]);
  const isFound = (node) => node !== root && search.value && matches(namesOf(node)[1]);
  const foundNs = (node) =>
    isFound(node) ? node[1] : node[4].reduce((sum, child) => sum + foundNs(child), 0);
  const share = (ns) => formats.share(ns / (root[1] || 1));
  let zoom = [root];

  function describe(node) {
    const mark = node[3] ? "~" : "";
    const calls = node === root ? "" : `, ${mark}${formats.count(node[2])} calls`;
    return `${mark}${formats.duration(node[1])} (${share(node[1])})${calls}: ${namesOf(node)[1]}`;
  }

  const rest = () => (status.textContent = "Callers are above their callees, and width is time. Click to zoom.");

  function place(path, left, width) {
    const node = path.at(-1);
    const box = add(graph, "button", width > 0.015 ? namesOf(node)[0] : "");
    box.title = describe(node);
    box.classList.toggle("found", Boolean(isFound(node)));
    box.classList.toggle("above", path.length < zoom.length);
    Object.assign(box.style, {
      left: `${100 * left}%`,
      width: `${100 * width}%`,
      top: `${(path.length - 1) * ROW_PIXELS}px`,
      background: colourOf(namesOf(node)[1]),
    });
    box.onmouseenter = box.onfocus = () => (status.textContent = box.title);
    box.onclick = () => {
      zoom = path;
      draw();
    };
  }

  // Returns the depth that it reached.
  function placeBranch(path, left) {
    const whole = zoom.at(-1)[1] || 1;
    let depth = path.length;
    place(path, left, path === zoom ? 1 : path.at(-1)[1] / whole);
    for (const child of path.at(-1)[4]) {
      if (child[1] / whole >= LEAST_DRAWN) depth = Math.max(depth, placeBranch([...path, child], left));
      left += child[1] / whole;
    }
    return depth;
  }

  function draw() {
    graph.replaceChildren();
    for (let depth = 1; depth < zoom.length; depth++) place(zoom.slice(0, depth), 0, 1);
    graph.style.height = `${placeBranch(zoom, 0) * ROW_PIXELS}px`;
    const ns = foundNs(root);
    found.textContent = search.value ? `found in ${formats.duration(ns)} (${share(ns)})` : "";
    rest();
  }

  graph.onmouseleave = rest;
  return draw;
}

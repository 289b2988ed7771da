
// Keys' names are anyone's text. They reach the page only as text nodes and attribute values.

const byId = (id) => document.getElementById(id);
const findings = JSON.parse(byId("findings").textContent);
const map = byId("map");

const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const HEADER_PX = 22;
const INSET_PX = 3;
const SMALLEST_TILE_PX = 3;

// The prefix that fills the map, and its children's tiles.
let current = findings.prefixes;
let tiles = [];

function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children);
  return made;
}

function coloured(made, type) {
  made.dataset.type = type;
  return made;
}

function sizeText(bytes) {
  const power = Math.min(Math.floor(Math.log2(Math.max(bytes, 1)) / 10), 4);
  return `${(bytes / 1024 ** power).toFixed(power ? 1 : 0)} ${["B", "KiB", "MiB", "GiB", "TiB"][power]}`;
}

const countText = (count) => count.toLocaleString("en");
const keysText = (count) => `${countText(count)} ${count === 1 ? "key" : "keys"}`;
const percentText = (part, whole) => `${((100 * part) / (whole || 1)).toFixed(1)}%`;
const swatch = (tag, type) => coloured(element(tag, "swatch", type), type);

function expiryText(unixMs) {
  if (unixMs === null) return "never";
  return new Date(unixMs).toJSON()?.replace(/T(\d\d:\d\d).*/, " $1 UTC") ?? String(unixMs);
}

// Gives each node its parent and whole path, and a child for the keys that fit no other.
function connect(node, parent) {
  Object.assign(node, { parent, path: (parent?.path ?? "") + node.name, children: node.children ?? [] });
  node.children.forEach((child) => connect(child, node));
  const left = (field) => node.children.reduce((rest, child) => rest - child[field], node[field]);
  if (node.children.length && left("keys") > 0) {
    const [keys, bytes, expiring] = ["keys", "bytes", "expiring"].map(left);
    node.children.push({ name: "(the rest)", path: `${node.path}…`, keys, bytes, expiring, type: "mixed", children: [] });
    node.children.sort((a, b) => b.bytes - a.bytes);
  }
}

function describe(node) {
  const share = percentText(node.bytes, findings.bytes);
  const expiring = percentText(node.expiring, node.keys);
  return `${node.path || "All keys"} · ${sizeText(node.bytes)} (${share}) · ${keysText(node.keys)} · ${expiring} expire`;
}

function showDetail(node) {
  byId("detail").textContent = describe(node);
}

function drawTile(tag, { node, x, y, width, height }) {
  const tile = coloured(element(tag, "tile"), node.type);
  Object.assign(tile.style, { left: `${x}px`, top: `${y}px`, width: `${width}px`, height: `${height}px` });
  const holds = node.children.length > 0 && width > 70 && height > 60;
  if (width > 36 && height > HEADER_PX) {
    const hasRoomForSize = holds ? width > 8 * node.name.length + 85 : width > 72 && height > 40;
    const size = hasRoomForSize ? [element("span", "", sizeText(node.bytes))] : [];
    tile.append(element("span", "label", element("span", "name", node.name), ...size));
  }
  if (holds) {
    const inside = { x: INSET_PX, y: HEADER_PX, width: width - 2 * INSET_PX - 2, height: height - HEADER_PX - INSET_PX - 2 };
    tile.classList.add("holds");
    tile.append(...layOut(node, inside).map((inner) => drawTile("span", inner)));
  }
  tile.addEventListener("pointerover", (event) => {
    event.stopPropagation();
    showDetail(node);
  });
  return tile;
}

// Tiles too small to see are left out. The table of prefixes still lists them.
function layOut(node, box) {
  return squarify(node.children, box).filter((tile) => Math.min(tile.width, tile.height) >= SMALLEST_TILE_PX);
}

function drawMap(focused) {
  tiles = layOut(current, { x: 0, y: 0, width: map.clientWidth, height: map.clientHeight });
  for (const tile of tiles) {
    const { node } = tile;
    tile.button = drawTile("button", tile);
    tile.button.tabIndex = tile === tiles[0] ? 0 : -1;
    tile.button.ariaLabel = describe(node);
    tile.button.classList.toggle("opens", node.children.length > 0);
    tile.button.addEventListener("focus", () => showDetail(node));
    tile.button.addEventListener("click", () => node.children.length && zoom(node));
  }
  map.replaceChildren(...tiles.map((tile) => tile.button));
  if (focused) (tiles.find((tile) => tile.node === focused) ?? tiles[0])?.button.focus({ preventScroll: true });
}

function link(node, className, text) {
  const button = element("button", className, text);
  button.addEventListener("click", () => zoom(node));
  return button;
}

function fillTable(id, headings, rows) {
  const row = (tag, cells) => element("tr", "", ...cells.map((cell) => element(tag, "", cell)));
  byId(id).replaceChildren(row("th", headings), ...rows.map((cells) => row("td", cells)));
}

function fillShares(id, heading, shares, label, typeOf) {
  const most = Math.max(1, ...shares.map((share) => share.bytes));
  const rows = shares.map((share) => {
    const meter = coloured(element("span", "meter"), typeOf(share));
    meter.style.width = share.keys ? `max(2px, ${(100 * share.bytes) / most}%)` : "0";
    meter.title = percentText(share.bytes, findings.bytes);
    return [label(share), meter, sizeText(share.bytes), countText(share.keys)];
  });
  fillTable(id, [heading, "", "Memory", "Keys"], rows);
}

function drawPrefix() {
  const trail = [];
  for (let node = current; node; node = node.parent) {
    trail.unshift(link(node, `${node.parent ? "name" : ""} ${node === current ? "" : "link"}`, node.name || "All keys"));
  }
  trail.at(-1).ariaCurrent = "location";
  byId("trail").replaceChildren(...trail);
  byId("scope").textContent = current.path;
  const label = (node) => (node.children.length ? link(node, "name link", node.name) : element("span", "name", node.name));
  fillShares("prefixes", "Prefix", current.children, label, (node) => node.type);
  showDetail(current);
}

function zoom(node) {
  const previous = current;
  current = node;
  drawMap(previous);
  drawPrefix();
}

const focusedTile = () => tiles.find((tile) => tile.button === document.activeElement);

document.addEventListener("keydown", (event) => {
  const from = focusedTile();
  if (event.altKey || event.ctrlKey || event.metaKey) return;
  if (from && event.key in ARROWS) neighbour(tiles, from, ARROWS[event.key]).button.focus();
  else if (current.parent && ["Escape", "Backspace"].includes(event.key)) zoom(current.parent);
  else return;
  event.preventDefault();
});

function drawSummary() {
  document.title = `Memory of ${findings.file}`;
  byId("file").textContent = findings.file;
  byId("as-of").textContent = findings.as_of;
  const figures = [
    ["Memory", sizeText(findings.bytes)],
    ["Keys", countText(findings.keys)],
    ["Keys that expire", percentText(findings.prefixes.expiring, findings.keys)],
  ];
  if (findings.expired_bytes) figures.push(["Already expired", sizeText(findings.expired_bytes)]);
  byId("figures").append(...figures.map(([name, value]) => element("div", "", element("dt", "", name), element("dd", "", value))));
  byId("legend").append(...findings.types.map((type) => swatch("li", type.name)));
  fillShares("types", "Type", findings.types, (type) => type.name, (type) => type.name);
  fillShares("expiry", "Expires", findings.expiry, (band) => band.name, () => "mixed");
  const rows = findings.largest.map((key) => [
    element("span", "name", key.key),
    swatch("span", key.type),
    sizeText(key.bytes),
    key.length === null ? "" : countText(key.length),
    String(key.db),
    expiryText(key.expires_at),
  ]);
  fillTable("largest", ["Key", "Type", "Memory", "Length", "Database", "Expires"], rows);
}

connect(current, null);
drawSummary();
drawPrefix();
map.addEventListener("pointerleave", () => showDetail(current));
new ResizeObserver(() => drawMap(focusedTile()?.node)).observe(map);

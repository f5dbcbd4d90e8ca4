"use strict";
const getElement = (id) => document.getElementById(id);
const [viewer, stage, frame, slider, search] = ["viewer", "stage", "frame", "slider", "search"].map(getElement);
const tiles = [...document.querySelectorAll(".grid a:not(.back)")];
const MIN_SWIPE_PIXELS = 50;
let visibleTiles = tiles, currentTile = null, view = "front", dragState = null, hasPushedState = false, searchTexts;

const getDirectory = (tile) => tile.closest("section").dataset.directory;
const getBack = (tile) => (tile.nextElementSibling?.matches(".back") ? tile.nextElementSibling : null);
const getHash = (tile) => `#${tiles.indexOf(tile) + 1}`;
const foldText = (text) => text.normalize("NFD").replace(/\p{M}/gu, "").toLowerCase();
const formatCount = (count) => `${count.toLocaleString("en")} photo${count === 1 ? "" : "s"}`;

function setSplit(percent) {
  slider.value = percent;
  frame.style.setProperty("--split", `${Math.min(100, Math.max(0, percent))}%`);
}

// A reused element would keep showing the previous photo until the next one had loaded.
function replaceImage(id, url) {
  const image = Object.assign(new Image(), { id, alt: getElement(id).alt });
  if (url) image.src = url;
  getElement(id).replaceWith(image);
}

function showTile(tile) {
  if (view === "back" && tile !== currentTile) view = "front";
  currentTile = tile;
  const { before, cutout, caption, details, colorized } = tile.dataset;
  const index = visibleTiles.indexOf(tile), isCutout = view === "cutout" && Boolean(cutout);
  const side = view === "back" ? getBack(tile) : tile, url = isCutout ? cutout : side.href;
  frame.style.setProperty("--aspect", side.dataset.aspect);
  frame.style.backgroundImage = `url("${side.firstChild.src}")`;
  frame.classList.toggle("cutout", isCutout);
  frame.classList.toggle("compared", Boolean(before) && !isCutout && side === tile);
  replaceImage("after", url);
  replaceImage("before", before);
  getElement("name").textContent = side.textContent;
  const label = colorized === undefined || side !== tile ? "" : "Colours are estimated";
  const parts = [`${index + 1} of ${visibleTiles.length}`, label, getDirectory(tile)];
  getElement("details").textContent = parts.filter(Boolean).join(" · ");
  getElement("caption").textContent = [caption, details].filter(Boolean).join("\n");
  getElement("open").href = url;
  for (const [id, exists] of [["cutout", cutout], ["back", getBack(tile)]]) {
    getElement(id).hidden = !exists;
    getElement(id).setAttribute("aria-pressed", view === id);
  }
  getElement("previous").disabled = index === 0;
  getElement("next").disabled = index === visibleTiles.length - 1;
  if (!viewer.open) viewer.showModal();
  const nextTile = visibleTiles[index + 1];
  for (const nextUrl of [nextTile?.href, nextTile?.dataset.before]) if (nextUrl) new Image().src = nextUrl;
}

function showAdjacentTile(offset) {
  const tile = visibleTiles[visibleTiles.indexOf(currentTile) + offset];
  if (!tile) return;
  history.replaceState(null, "", getHash(tile));
  showTile(tile);
}

// The URL names the open photo, so that a phone's Back button closes it instead of leaving the gallery.
function applyLocationHash() {
  const tile = tiles[location.hash.slice(1) - 1];
  if (!tile) return viewer.close();
  if (!visibleTiles.includes(tile)) filterTiles((search.value = ""));
  showTile(tile);
}

function filterTiles(query) {
  searchTexts ??= tiles.map((tile) => {
    const { name, caption, details } = tile.dataset;
    return foldText([getDirectory(tile), tile.textContent, name, caption, details].join(" "));
  });
  const terms = foldText(query).split(/\s+/);
  tiles.forEach((tile, index) => (tile.hidden = !terms.every((term) => searchTexts[index].includes(term))));
  visibleTiles = tiles.filter((tile) => !tile.hidden);
  for (const section of document.querySelectorAll("section")) section.hidden = !section.querySelector("a:not([hidden])");
  const prefix = visibleTiles.length < tiles.length ? `${visibleTiles.length} of ` : "";
  getElement("count").textContent = prefix + formatCount(tiles.length);
}

function dragSlider(event) {
  const bounds = frame.getBoundingClientRect();
  if (dragState?.isSliding) setSplit((100 * (event.clientX - bounds.left)) / bounds.width);
}

document.querySelector("main").addEventListener("click", (event) => {
  const tile = event.target.closest("a");
  if (!tile || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  history.pushState(null, "", getHash(tile));
  hasPushedState = true;
  setSplit(50);
  showTile(tile);
});
viewer.addEventListener("close", () => {
  if (viewer.open) return;
  if (location.hash) hasPushedState ? history.back() : history.replaceState(null, "", location.pathname);
  if (view === "back") view = "front";
  currentTile.focus();
});
addEventListener("keydown", (event) => {
  const offset = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
  if (viewer.open && offset && event.target !== slider && !event.altKey) showAdjacentTile(offset);
});
stage.addEventListener("pointerdown", (event) => {
  if (!event.isPrimary || event.button) return (dragState = null);
  dragState = { x: event.clientX, isSliding: frame.classList.contains("compared") && frame.contains(event.target) };
  stage.setPointerCapture(event.pointerId);
  dragSlider(event);
});
stage.addEventListener("pointermove", dragSlider);
stage.addEventListener("pointercancel", () => (dragState = null));
stage.addEventListener("pointerup", (event) => {
  const distance = dragState && !dragState.isSliding ? dragState.x - event.clientX : 0;
  if (Math.abs(distance) > MIN_SWIPE_PIXELS) showAdjacentTile(Math.sign(distance));
  dragState = null;
});
slider.addEventListener("input", () => setSplit(slider.valueAsNumber));
search.addEventListener("input", () => filterTiles(search.value));
getElement("close").addEventListener("click", () => viewer.close());
getElement("previous").addEventListener("click", () => showAdjacentTile(-1));
getElement("next").addEventListener("click", () => showAdjacentTile(1));
for (const id of ["cutout", "back"]) {
  getElement(id).addEventListener("click", () => {
    view = view === id ? "front" : id;
    showTile(currentTile);
  });
}
addEventListener("popstate", applyLocationHash);

// Without scripts, a back is the tile after its front. With them, it is a button in the viewer.
for (const back of document.querySelectorAll(".grid .back")) back.hidden = true;
search.hidden = false;
setSplit(50);
applyLocationHash();

// Sorting, filtering and drawing. Text from logs is only ever read here, never written as markup.

const alphabetical = new Intl.Collator("en", { numeric: true });

function sortBy(heading) {
  const body = heading.closest("table").tBodies[0];
  const numeric = heading.classList.contains("number");
  const descending = heading.ariaSort ? heading.ariaSort === "ascending" : numeric;
  for (const other of heading.parentElement.cells) other.ariaSort = null;
  heading.ariaSort = descending ? "descending" : "ascending";

  const key = (row) => row.cells[heading.cellIndex].dataset.value ?? row.cells[heading.cellIndex].textContent;
  const compare = numeric ? (a, b) => a - b : alphabetical.compare;
  const rows = [...body.rows];
  const known = rows.filter((row) => key(row) !== "");
  known.sort((a, b) => compare(key(a), key(b)) * (descending ? -1 : 1));
  body.prepend(...known);
}

function filterBy(input) {
  const table = input.closest(".table");
  const words = input.value.toLowerCase().split(/\s+/).filter(Boolean);
  const rows = [...table.querySelector("tbody").rows];
  for (const row of rows) {
    const text = [...row.cells].map((cell) => cell.textContent.toLowerCase()).join(" ");
    row.hidden = !words.every((word) => text.includes(word));
  }
  const matches = rows.filter((row) => !row.hidden).length;
  table.querySelector("output").textContent = words.length ? `${matches} of ${rows.length}` : "";
}

for (const button of document.querySelectorAll("th button")) {
  button.addEventListener("click", () => sortBy(button.parentElement));
}
for (const input of document.querySelectorAll(".table input")) {
  input.addEventListener("input", () => filterBy(input));
}

// The page's policy lets this one script run, by its hash.
async function unpackPlotly() {
  const packed = atob(document.getElementById("packed-plotly").textContent);
  const bytes = new Uint8Array(packed.length).map((_, index) => packed.charCodeAt(index));
  const script = document.createElement("script");
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
  script.textContent = await new Response(stream).text();
  document.head.append(script);
}

let plotlyReady;
const drawn = new Set();

async function draw(chart) {
  await (plotlyReady ??= unpackPlotly());
  const theme = getComputedStyle(chart);
  const themed = (key, value) => (key.endsWith("color") ? theme.getPropertyValue(value) : value);
  const { data, layout } = JSON.parse(chart.querySelector("script").textContent, themed);
  // On a touch screen, a drag must scroll the page.
  if (matchMedia("(pointer: coarse)").matches) layout.dragmode = false;
  await Plotly.react(chart, data, layout, { displayModeBar: false, responsive: true });
  drawn.add(chart);
}

const nearScreen = new IntersectionObserver(
  (entries) => {
    for (const { target } of entries.filter((entry) => entry.isIntersecting)) {
      nearScreen.unobserve(target);
      draw(target);
    }
  },
  { rootMargin: "400px" },
);
for (const chart of document.querySelectorAll(".chart")) nearScreen.observe(chart);
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => drawn.forEach(draw));

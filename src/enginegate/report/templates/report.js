const filters = document.getElementById("filters");
const findings = [...document.querySelectorAll(".finding")];

function applyFilters() {
  const { words, ...chosen } = Object.fromEntries(new FormData(filters));
  const wanted = words.toLowerCase().split(/\s+/).filter(Boolean);
  for (const finding of findings) {
    const text = wanted.length ? finding.textContent.toLowerCase() : "";
    finding.hidden = !(
      wanted.every((word) => text.includes(word)) &&
      Object.entries(chosen).every(
        ([name, value]) => !value || finding.dataset[name].split(" ").includes(value),
      )
    );
  }
  const shown = findings.filter((finding) => !finding.hidden).length;
  document.getElementById("shown").textContent = `${shown} of ${findings.length} shown`;
}

function openLinked() {
  const linked = document.getElementById(decodeURIComponent(location.hash.slice(1)));
  if (!linked?.matches("details")) return;
  if (linked.hidden) {
    filters.reset();
    applyFilters();
  }
  linked.open = true;
  linked.scrollIntoView();
}

if (filters) {
  filters.hidden = false;
  filters.addEventListener("input", applyFilters);
  filters.addEventListener("submit", (event) => event.preventDefault());
  for (const link of document.querySelectorAll("a[data-place]")) {
    link.addEventListener("click", () => {
      filters.reset();
      filters.elements.places.value = link.dataset.place;
      applyFilters();
    });
  }
  applyFilters();
}
addEventListener("hashchange", openLinked);
openLinked();

for (const table of document.querySelectorAll(".table")) {
  const scroll = table.querySelector(".scroll");
  const cue = table.querySelector(".cue");
  new ResizeObserver(() => (cue.hidden = scroll.scrollWidth <= scroll.clientWidth)).observe(scroll);
  table.querySelector("input")?.addEventListener("input", (event) => {
    const wanted = event.target.value.trim().toLowerCase();
    for (const row of table.querySelectorAll("tbody tr")) {
      row.hidden = !row.textContent.toLowerCase().includes(wanted);
    }
  });
}

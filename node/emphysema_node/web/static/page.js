const REFRESH_MS = 1500;

// A section is replaced only when the server's version of it changes, so the viewer and the selection stay as they are.
const served = new Map([...document.querySelectorAll("[data-live]")].map((each) => [each.id, each.innerHTML]));

async function refresh() {
  try {
    if (document.hidden) return;
    const response = await fetch(location.origin + location.pathname + location.search);
    if (!response.ok) throw new Error(response.statusText);
    const fresh = new DOMParser().parseFromString(await response.text(), "text/html");
    for (const section of fresh.querySelectorAll("[data-live]")) {
      if (served.get(section.id) === section.innerHTML) continue;
      served.set(section.id, section.innerHTML);
      document.getElementById(section.id).replaceWith(section);
    }
    document.getElementById("offline").hidden = true;
  } catch {
    document.getElementById("offline").hidden = false;
  } finally {
    setTimeout(refresh, REFRESH_MS);
  }
}
if (served.size) setTimeout(refresh, REFRESH_MS);

document.addEventListener("click", async ({ target }) => {
  if (!target.dataset.post) return;
  const output = target.parentElement.querySelector("output");
  output.textContent = "…";
  try {
    output.textContent = (await (await fetch(location.origin + target.dataset.post, { method: "POST" })).json()).detail;
  } catch {
    output.textContent = "The node does not answer.";
  }
});

function showSlice(viewer) {
  const masks = [...viewer.querySelectorAll(":checked")].map((box) => box.value);
  viewer.querySelector("img").src = `${viewer.dataset.slices}/${viewer.querySelector("[type=range]").value}.png?masks=${masks}`;
}

document.addEventListener("input", ({ target }) => target.closest("#viewer") && showSlice(target.closest("#viewer")));
document.addEventListener("wheel", (event) => {
  if (!event.target.matches("#viewer img")) return;
  event.preventDefault();
  const viewer = event.target.closest("#viewer");
  viewer.querySelector("[type=range]").stepDown(Math.sign(event.deltaY));
  showSlice(viewer);
}, { passive: false });

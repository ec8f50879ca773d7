// Copies the text of any element that has `data-copy`, by pointer or keyboard.

const CONFIRMATION_MS = 1500;

/** @param {HTMLElement} control */
async function copy(control) {
  try {
    await navigator.clipboard.writeText(control.dataset.copy ?? "");
  } catch {
    // The browser keeps its clipboard from us, so leave the text ready for Ctrl-C.
    getSelection()?.selectAllChildren(control.closest(".command")?.firstChild ?? control);
    return;
  }
  const isButton = control instanceof HTMLButtonElement;
  control.toggleAttribute("data-busy", true);
  if (isButton) control.textContent = "Copied";
  setTimeout(() => {
    control.toggleAttribute("data-busy", false);
    if (isButton) control.textContent = "Copy";
  }, CONFIRMATION_MS);
}

document.addEventListener("click", ({ target }) => {
  if (target instanceof HTMLElement && target.matches("[data-copy]")) copy(target);
});

document.addEventListener("keydown", (event) => {
  const { target, key } = event;
  if (
    target instanceof HTMLElement &&
    target.matches(".copyable") &&
    ["Enter", " "].includes(key)
  ) {
    event.preventDefault();
    copy(target);
  }
});

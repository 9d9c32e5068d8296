// A tap on a figure, or Enter, shows it at full size. Another tap, or Escape, closes it.
document.addEventListener("DOMContentLoaded", () => {
  const dialog = document.createElement("dialog");
  dialog.className = "gpc-enlarged";
  dialog.addEventListener("click", () => dialog.close());
  // Sphinx would take Escape for its search.
  dialog.addEventListener("keydown", (event) => event.stopPropagation());
  document.body.append(dialog);

  for (const picture of document.querySelectorAll(".gpc-figure img")) {
    const enlarge = () => {
      dialog.replaceChildren(Object.assign(new Image(), { src: picture.src, alt: picture.alt }));
      dialog.showModal();
    };
    picture.tabIndex = 0;
    picture.title = "Enlarge";
    picture.addEventListener("click", enlarge);
    picture.addEventListener("keydown", (event) => event.key === "Enter" && enlarge());
  }
});

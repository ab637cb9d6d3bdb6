// The page reads without this. It adds buttons that copy, and unfolds what a link points to or what is printed.
for (const code of document.querySelectorAll(".steps code")) {
  const button = Object.assign(document.createElement("button"), {textContent: "Copy", ariaLive: "polite"});
  button.onclick = () => {
    getSelection().selectAllChildren(code);
    // Unlike navigator.clipboard, this works on a page that is served over plain HTTP.
    button.textContent = document.execCommand("copy") ? "Copied" : "Selected";
  };
  button.onblur = () => button.textContent = "Copy";
  code.after(button);
}
function unfold(hash) {
  const target = document.getElementById(hash.slice(1));
  for (let part = target; part; part = part.parentElement) if (part.matches("details")) part.open = true;
  target?.scrollIntoView();
}
unfold(location.hash);
onhashchange = () => unfold(location.hash);
onclick = event => unfold(event.target.closest("a[href^='#']")?.hash ?? "");
onbeforeprint = () => document.querySelectorAll("details:not(.figures)").forEach(part => part.open = true);

// Every page works without this file. It spends a login link, makes Back return to
// what was typed, offers known minions, adds rows to a task's form, and follows a running task.
"use strict";

function redeemLink() {
  const form = document.getElementById("redeem");
  if (form && location.pathname === "/login" && location.hash) {
    form.elements.link.value = location.hash;
    history.replaceState(null, "", location.pathname);
    form.submit();
  }
}
redeemLink();
addEventListener("hashchange", redeemLink);

// The daemon keeps what a form sent under the form's ID. With that in the history's
// address, Back shows it again, and the browser has to keep no secret.
for (const form of document.querySelectorAll("form[data-keep]")) {
  form.addEventListener("submit", () => {
    const here = new URL(location.href);
    here.searchParams.set("typed", form.elements.once.value);
    history.replaceState(null, "", here);
  });
}

const known = document.getElementById("known");
document.addEventListener("input", async ({ target }) => {
  if (!known || target.list !== known) return;
  const typed = target.value;
  const answer = await fetch("minions/ids?" + new URLSearchParams({ q: typed, project: known.dataset.project })).catch(() => null);
  const ids = answer?.ok && (await answer.json());
  if (ids && target.value === typed) known.replaceChildren(...ids.map((id) => new Option("", id)));
});
document.querySelector("form.fields [name=kind]")?.addEventListener("change", ({ target }) => {
  target.form.elements.id.setAttribute("list", target.value === "minion" ? "known" : "sets");
});

const picker = document.getElementById("picker");
if (picker) {
  const field = picker.control;
  picker.hidden = false;
  field.addEventListener("change", () => {
    const list = picker.closest("form").querySelector("[data-minions]");
    list.value = [list.value.trim(), field.value.trim()].filter(Boolean).join("\n");
    field.value = "";
    field.dispatchEvent(new Event("input", { bubbles: true }));
  });
}

const addParam = document.getElementById("add-param");
if (addParam) {
  addParam.hidden = false;
  addParam.addEventListener("click", () => {
    const rows = document.getElementById("params");
    rows.append(document.getElementById("param").content.cloneNode(true));
    rows.lastElementChild.querySelector("input").focus();
  });
}

async function follow() {
  let drawn = document.getElementById("live")?.innerHTML;
  for (let live; (live = document.querySelector("#live[data-open]")); ) {
    await new Promise((resume) => setTimeout(resume, 1000));
    const answer = await fetch(location.href, { signal: AbortSignal.timeout(15000) })
      .then((response) => response.status < 500 && response.text())
      .catch(() => null);
    document.getElementById("offline").hidden = !!answer;
    if (!answer) continue;
    const page = new DOMParser().parseFromString(answer, "text/html");
    // The parser runs no scripts, and so takes these for content.
    page.querySelectorAll("noscript").forEach((fallback) => fallback.remove());
    const fresh = page.getElementById("live");
    if (!fresh) return location.reload();
    if (fresh.innerHTML === drawn) continue;
    drawn = fresh.innerHTML;
    for (const details of live.querySelectorAll("details[id]")) {
      page.getElementById(details.id)?.toggleAttribute("open", details.open);
    }
    const focused = document.activeElement.id;
    live.replaceWith(fresh);
    document.getElementById(focused)?.focus({ preventScroll: true });
  }
}
follow();

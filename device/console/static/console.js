import { showLiveView } from "./live-view.js";
import { pollUrl } from "./poll.js";

/** Replace those children of `region` that the server now renders differently. */
function followRegion(region) {
  const renderedById = new Map([...region.children].map((child) => [child.id, child.outerHTML]));
  const banner = document.getElementById("connection");
  pollUrl(region.dataset.poll, Number(region.dataset.interval), {
    async handleResponse(response) {
      const template = document.createElement("template");
      template.innerHTML = await response.text();
      // A form that awaits its confirmation must stay in the page.
      const isConfirming = document.getElementById("confirmation").open;
      for (const child of isConfirming ? [] : [...template.content.children]) {
        if (renderedById.get(child.id) !== child.outerHTML) {
          renderedById.set(child.id, child.outerHTML);
          document.getElementById(child.id).replaceChildren(...child.childNodes);
        }
      }
      banner.hidden = true;
      region.classList.remove("stale");
    },
    handleFailure(reason) {
      banner.textContent = `This page is out of date: ${reason}.`;
      banner.hidden = false;
      region.classList.add("stale");
    },
  });
}

function findQuestion(form, submitter) {
  const elements = [submitter, form.querySelector("[data-confirm]:checked"), form];
  return elements.map((element) => element?.dataset.confirm).find(Boolean);
}

function askForConfirmation(form, submitter, question) {
  const dialog = document.getElementById("confirmation");
  document.getElementById("question").textContent = question;
  dialog.querySelector("[value=yes]").textContent = submitter.textContent;
  dialog.returnValue = "";
  dialog.onclose = () => {
    if (!dialog.returnValue) return;
    const field = Object.assign(document.createElement("input"), { type: "hidden", name: "confirmed", value: "yes" });
    form.append(field);
    form.requestSubmit(submitter);
    field.remove();
  };
  dialog.showModal();
}

function handleSubmit(event) {
  const { target: form, submitter } = event;
  if (form.method !== "post") return;
  const question = findQuestion(form, submitter);
  if (form.ariaBusy) {
    event.preventDefault();
  } else if (question && !form.elements.confirmed) {
    event.preventDefault();
    askForConfirmation(form, submitter, question);
  } else {
    form.ariaBusy = "true";
    // A download leaves the page in place, and no event says when it has begun.
    if ("download" in form.dataset) setTimeout(() => (form.ariaBusy = null), 10_000);
  }
}

function checkFileSize({ target: input }) {
  const maxBytes = Number(input.dataset.maxBytes);
  const isTooLarge = input.files[0]?.size > maxBytes;
  input.setCustomValidity(isTooLarge ? `The file is larger than the limit of ${maxBytes / 2 ** 20} MiB.` : "");
  input.reportValidity();
}

async function fillUnknownCard({ target: button }) {
  const status = document.querySelector("[data-card-status]");
  const response = await fetch(button.dataset.unknownCard).catch(() => null);
  if (!response?.ok) {
    status.textContent = response ? await response.text() : "the door cannot be reached";
    return;
  }
  const { card, age } = await response.json();
  button.form.elements.card.value = card;
  status.textContent = `read ${age} ago; save to keep it`;
}

document.addEventListener("submit", handleSubmit);
window.addEventListener("pageshow", () => {
  for (const form of document.forms) form.ariaBusy = null;
});
document.querySelectorAll("[data-poll]").forEach(followRegion);
document.querySelectorAll("[data-frames]").forEach(showLiveView);
document.querySelectorAll("[data-max-bytes]").forEach((input) => input.addEventListener("change", checkFileSize));
document.querySelector("[data-unknown-card]")?.addEventListener("click", fillUnknownCard);

// Until a model's check has found its kind, its form has every kind's settings. This hides those
// that turn out not to apply, without a reload that would lose what has been typed.

import { follow } from "./live.js";

const form = document.getElementById("model_form");
const rows = [...form.querySelectorAll(".form-row")];
const names = JSON.parse(document.getElementById("setting-names").textContent); // One for each row.
const edited = new Set(rows.filter((row) => row.querySelector(".errors")));
form.addEventListener("input", (event) => edited.add(event.target.closest(".form-row")));

follow("settings", (applying) => {
  rows.forEach((row, index) => (row.hidden = !applying.includes(names[index]) && !edited.has(row)));
  for (const section of form.querySelectorAll("fieldset")) {
    section.hidden = !section.querySelector(".form-row:not([hidden])");
  }
});

// Brings the first error of a refused form into view.

// The theme's "Please correct the errors below" is a <p>, and says less than the errors do.
const ERRORS = ".errorlist, .errors ul, div.errornote, .vino-note-error:not([hidden])";
const content = document.getElementById("content");
const error = content.querySelector(`form :is(${ERRORS})`) ?? content.querySelector(ERRORS);

if (error) {
  error.closest("details")?.setAttribute("open", "");
  // Charts and live parts above the form grow after the page has loaded, and would push it away.
  const growth = new ResizeObserver(() => error.scrollIntoView({ block: "center" }));
  growth.observe(content);
  for (const input of ["pointerdown", "wheel", "keydown"]) {
    addEventListener(input, () => growth.disconnect(), { once: true, passive: true });
  }
}

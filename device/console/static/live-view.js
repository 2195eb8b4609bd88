import { pollUrl } from "./poll.js";

const USABLE_COLOUR = "#3ddc84";
const REJECTED_COLOUR = "#ffb020";

/** Draw each frame on a canvas. An image element would leave frames in the browser's cache. */
export function showLiveView(viewfinder) {
  const canvas = viewfinder.querySelector("canvas");
  const advice = viewfinder.querySelector("[data-advice]");
  const panel = viewfinder.closest("[data-camera]");
  const showMeasures = panel ? createMeters(panel) : () => {};
  pollUrl(viewfinder.dataset.frames, 0, {
    async handleResponse(response) {
      const { jpeg, analysis } = await response.json();
      const bytes = Uint8Array.from(atob(jpeg), (character) => character.charCodeAt(0));
      drawFrame(canvas, await createImageBitmap(new Blob([bytes])), analysis);
      advice.textContent = analysis.advice;
      advice.className = `advice ${analysis.is_usable ? "good" : "warn"}`;
      showMeasures(analysis);
    },
    handleFailure(reason) {
      canvas.getContext("2d").clearRect(0, 0, canvas.width, canvas.height);
      advice.textContent = reason;
      advice.className = "advice bad";
      showMeasures({ focus: null, size_pixels: null, brightness: null });
    },
  });
}

function drawFrame(canvas, bitmap, analysis) {
  const { width, height } = bitmap;
  const context = Object.assign(canvas, { width, height }).getContext("2d");
  context.drawImage(bitmap, 0, 0);
  bitmap.close();
  context.strokeStyle = analysis.is_usable ? USABLE_COLOUR : REJECTED_COLOUR;
  context.lineWidth = Math.max(width / 250, 1.5);
  for (const [x, y, halfWidth, halfHeight, degrees] of analysis.outlines) {
    context.beginPath();
    context.ellipse(x * width, y * width, halfWidth * width, halfHeight * width, (degrees * Math.PI) / 180, 0, 2 * Math.PI);
    context.stroke();
  }
}

function createMeters(panel) {
  const findPart = (name) => panel.querySelector(`[data-${name}]`);
  // The peak outlasts the page, so that one trial of settings can be compared with the next.
  const peakKey = `peak ${findPart("frames").dataset.frames}`;
  findPart("reset-peak").addEventListener("click", () => sessionStorage.removeItem(peakKey));
  return ({ focus, min_focus: minimum, size_pixels: size, brightness }) => {
    findPart("focus").textContent = focus?.toFixed(1) ?? "–";
    findPart("size").textContent = size === null ? "–" : `${size} px`;
    findPart("brightness").textContent = brightness === null ? "–" : `${brightness} of 255`;
    if (!minimum) return findPart("focus-bar").setAttribute("width", 0);
    const peak = Math.max(Number(sessionStorage.getItem(peakKey)), focus ?? 0);
    sessionStorage.setItem(peakKey, peak);
    const formatPercent = (value) => `${(100 * value) / Math.max(4 * minimum, 1.1 * peak)}%`;
    findPart("peak").textContent = peak.toFixed(1);
    findPart("minimum").textContent = minimum;
    findPart("focus-bar").setAttribute("width", formatPercent(focus ?? 0));
    findPart("focus-peak").setAttribute("x", formatPercent(peak));
    findPart("focus-minimum").setAttribute("x", formatPercent(minimum));
  };
}

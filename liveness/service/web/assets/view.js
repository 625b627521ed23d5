// Asks the daemon for one report at a time and draws it. Text from the daemon only ever goes
// into textContent or onto a canvas, never into markup.

const POLL_MS = 100;
const PATIENCE_MS = 2000;
const CHART_SECONDS = 20;
const FONT = "system-ui, sans-serif";

const { cameras, states, colours } = JSON.parse(document.body.dataset.setup);
const token = new URLSearchParams(location.search).get("token");
const element = (id) => document.getElementById(id);

let scores = [];
let since = 0;
let expiry;

function write(id, text) {
  // Rewriting the same words would make a screen reader repeat them.
  if (element(id).textContent !== text) element(id).textContent = text;
}

function showState(title, explanation, reason = "", colour = colours.camera_down) {
  write("state", title);
  write("explanation", explanation);
  write("reason", reason);
  element("verdict").style.setProperty("--state", colour);
}

function showVerdict(verdict, secondsSinceAsked) {
  clearTimeout(expiry);
  if (!verdict) return showState("Starting", "The daemon has no verdict for this camera yet.");
  const { state, reason, explanation, origin } = verdict;
  const lasts = verdict.lasts - secondsSinceAsked;
  const lapse = () => showState("Expired", "No fresh verdict has arrived, so nobody is live.");
  if (state === "live" && lasts <= 0) return lapse();
  if (state === "live") expiry = setTimeout(lapse, lasts * 1000);
  showState(states[state], explanation, reason, colours[state]);
  write("origin", origin === "simulated" ? "Simulated camera" : "Recording");
  element("origin").hidden = origin === "camera";
}

function showFigures({ verdict, fps, latency }) {
  const face = fps ? scores.at(-1)?.face : null;
  const figure = (value, digits, unit = "") => (value == null ? "–" : value.toFixed(digits) + unit);
  write("score", figure(face?.score, 2));
  write("live-bound", figure(face?.live_bound, 2));
  write("threshold", figure(face?.threshold, 2));
  write("fps", figure(fps, 0, " fps"));
  write("latency", figure(latency == null ? null : latency * 1000, 1, " ms"));
  write("calibrated", verdict ? (verdict.calibrated ? "yes" : "no") : "–");
}

function stroke(pen, points, colour, width, dashes = []) {
  pen.strokeStyle = colour;
  pen.lineWidth = width;
  pen.setLineDash(dashes);
  pen.beginPath();
  for (const [x, y] of points) pen.lineTo(x, y);
  pen.stroke();
}

function drawMark(pen, { box: [x, y, width, height], label, colour, regions }, pixel) {
  for (const outline of element("regions").checked ? Object.values(regions) : []) {
    stroke(pen, [...outline, outline[0]], colours.region, pixel);
  }
  pen.strokeStyle = pen.fillStyle = colour;
  pen.lineWidth = 3 * pixel;
  pen.strokeRect(x, y, width, height);
  pen.font = `bold ${14 * pixel}px ${FONT}`;
  const top = Math.max(y - 20 * pixel, 0);
  pen.fillRect(x - 1.5 * pixel, top, pen.measureText(label).width + 12 * pixel, 20 * pixel);
  pen.fillStyle = "#000";
  pen.fillText(label, x + 4 * pixel, top + 15 * pixel);
}

async function decode(picture) {
  const image = new Image();
  image.src = `data:image/jpeg;base64,${picture.jpeg}`;
  await image.decode();
  return image;
}

function showPicture(picture, image) {
  const canvas = element("picture");
  const pen = canvas.getContext("2d");
  element("no-picture").hidden = Boolean(picture);
  if (!picture) return pen.clearRect(0, 0, canvas.width, canvas.height);
  const [width, height] = picture.size;
  const pixel = width / canvas.clientWidth;
  const zoom = devicePixelRatio / pixel;
  canvas.width = Math.round(width * zoom);
  canvas.height = Math.round(height * zoom);
  pen.save();
  pen.scale(zoom, zoom);
  pen.drawImage(image, 0, 0, width, height);
  for (const mark of picture.marks) drawMark(pen, mark, pixel);
  pen.restore();
}

function showChart(now) {
  const canvas = element("chart");
  const [width, height] = [canvas.clientWidth, canvas.clientHeight - 18];
  canvas.width = width * devicePixelRatio;
  canvas.height = canvas.clientHeight * devicePixelRatio;
  const pen = canvas.getContext("2d");
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.font = `12px ${FONT}`;
  pen.fillStyle = colours.no_face;
  pen.fillText(`${CHART_SECONDS} s ago`, 0, height + 15);
  pen.fillText("now", width - pen.measureText("now").width, height + 15);

  const seen = scores.filter(({ face }) => face);
  if (!seen.length) return;
  const { threshold, live_bound: bound } = seen.at(-1).face;
  const values = seen.map(({ face }) => face.score);
  const high = Math.max(bound + 0.5, ...values) + 0.2;
  const low = Math.min(threshold - 0.5, ...values) - 0.2;
  const y = (score) => (height * (high - score)) / (high - low);
  const zones = [["live", high, bound], ["undecided", bound, threshold], ["spoof", threshold, low]];
  for (const [state, top, bottom] of zones) {
    pen.fillStyle = `${colours[state]}22`;
    pen.fillRect(0, y(top), width, y(bottom) - y(top));
  }
  for (const [state, level, text, drop] of [
    ["live", bound, `live from ${bound.toFixed(2)}`, -5],
    ["spoof", threshold, `spoof below ${threshold.toFixed(2)}`, 14],
  ]) {
    stroke(pen, [[0, y(level)], [width, y(level)]], colours[state], 1, [4, 4]);
    pen.fillStyle = colours[state];
    pen.fillText(text, 6, y(level) + drop);
  }
  for (const { at, face } of seen) {
    pen.fillStyle = colours[face.state];
    pen.fillRect(width * (1 - (now - at) / CHART_SECONDS) - 3, y(face.score) - 1.5, 3, 3);
  }
}

function showTrouble(status) {
  clearTimeout(expiry);
  if (status === 403) {
    showState("Token refused", "The daemon has restarted. Open the new address in its log.");
  } else {
    showState("No answer", "The daemon does not answer, so nobody is live. Trying again.");
  }
  showPicture(null);
  showFigures({});
}

async function refresh() {
  const camera = element("camera").value;
  const asked = performance.now();
  const response = await fetch(`state?${new URLSearchParams({ token, camera, since })}`, {
    signal: AbortSignal.timeout(PATIENCE_MS),
  }).catch(() => null);
  if (!response?.ok) return showTrouble(response?.status);
  const report = await response.json();
  const image = report.picture && (await decode(report.picture));
  if (camera !== element("camera").value) return;
  since = report.now;
  scores = [...scores, ...report.scores].filter(({ at }) => 0 <= since - at && since - at < CHART_SECONDS);
  showVerdict(report.verdict, (performance.now() - asked) / 1000);
  showPicture(report.picture, image);
  showChart(report.now);
  showFigures(report);
}

element("camera").append(...cameras.map((name) => new Option(name, name)));
element("camera").onchange = () => ([scores, since] = [[], 0]);
for (;;) {
  const pause = new Promise((resume) => setTimeout(resume, POLL_MS));
  if (!document.hidden) {
    await refresh().catch((error) => {
      console.error(error);
      showTrouble();
    });
  }
  await pause;
}

// The two canvases: the picture with its marks, and the chart. view.js follows in the same module.

const CHART_SECONDS = 20;
const FONT = "system-ui, sans-serif";

const { states, colours } = JSON.parse(document.body.dataset.setup);
const element = (id) => document.getElementById(id);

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

// `scores` are [time, score, state], and `face` has the bounds to draw them against.
function showChart(scores, face, now) {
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

  if (!scores.length || !face) return;
  const { threshold, live_bound: bound } = face;
  const values = scores.map(([, score]) => score);
  // Whole numbers, so that the scale seldom moves.
  const high = Math.ceil(Math.max(bound + 0.5, ...values) + 0.1);
  const low = Math.floor(Math.min(threshold - 0.5, ...values) - 0.1);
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
  for (const [at, score, state] of scores) {
    pen.fillStyle = colours[state];
    pen.fillRect(width * (1 - (now - at) / CHART_SECONDS) - 3, y(score) - 1.5, 3, 3);
  }
}

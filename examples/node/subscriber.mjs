// Prints "live" or "not live" on each change. It follows docs/protocol.md, "A safe subscriber".
//
//     npm install && node subscriber.mjs ENDPOINT CAMERA [--allow-recording]
import { randomBytes } from "node:crypto";
import { Subscriber } from "zeromq";

const LIFETIME = 0.5;
const [endpoint, camera, option] = process.argv.slice(2);
if (!camera) {
  console.error("usage: node subscriber.mjs ENDPOINT CAMERA [--allow-recording]");
  process.exit(2);
}

const now = () => performance.now() / 1000;
const socket = new Subscriber({ maxMessageSize: 65536 });
const pings = new Map(); // token -> when it was sent
let anchor = null; // one moment of this run, on the daemon's clock and on ours
let deadline = -Infinity;

function ping() {
  const token = randomBytes(8).toString("hex");
  pings.set(token, now());
  if (pings.size > 64) pings.delete(pings.keys().next().value);
  socket.subscribe(`clock/${token}`);
  socket.unsubscribe(`clock/${token}`);
}

// Returns the time until which a message means "live". Throws on a malformed one.
function liveUntil(body, received) {
  const verdict = JSON.parse(body);
  if (!/^1\.\d+$/.test(verdict.protocol) || verdict.camera !== camera) return -Infinity;
  const { captured, sent, pings: answers } = verdict.delivery;
  for (const [token, theirs] of Object.entries(answers)) {
    const ours = pings.get(token);
    if (received - ours - (sent - theirs) <= 0.25) anchor = { run: verdict.run, theirs, ours };
  }
  const real = verdict.origin === "camera" || option === "--allow-recording";
  if (verdict.state !== "live" || !real || anchor?.run !== verdict.run) return -Infinity;
  const since = captured - anchor.theirs;
  if (Math.abs(since) > 30) return -Infinity;
  const capturedHere = anchor.ours + since - 0.001 * Math.abs(since);
  return capturedHere + Math.min(verdict.expires_at - verdict.captured_at, LIFETIME);
}

let shown;
let lapse;
function show() {
  const remaining = deadline - now();
  const text = remaining > 0 ? "live" : "not live";
  if (text !== shown) console.log((shown = text));
  clearTimeout(lapse);
  if (remaining > 0) lapse = setTimeout(show, remaining * 1000);
}

socket.subscribe(`verdict/${camera}`);
socket.connect(endpoint);
ping();
setInterval(ping, 1000);
show();
for await (const [topic, body, ...extra] of socket) {
  if (topic.toString() !== `verdict/${camera}`) continue;
  try {
    deadline = extra.length ? -Infinity : liveUntil(body, now());
  } catch {
    deadline = -Infinity;
  }
  show();
}

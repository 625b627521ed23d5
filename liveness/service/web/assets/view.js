// Asks the daemon for one report at a time and shows it. Text from the daemon only ever goes
// into textContent or onto a canvas, never into markup.

const POLL_MS = 100;
const PATIENCE_MS = 10000;
const OLD_MS = 1500; // a report that was asked for longer ago says nothing of the present
const READING_MS = 1000; // words stay at least this long
const FIGURES_MS = 500;

const OUTCOMES = {
  live: ["Live", colours.live],
  attack: ["Attack", colours.spoof],
  undecided: ["Undecided", colours.undecided],
};
const CHALLENGES = { left: "turn left", right: "turn right", ahead: "look ahead" };
const ENDINGS = { ended: "Finished", stopped: "Stopped" };
const token = new URLSearchParams(location.search).get("token");

let report = null; // the last one, with the time `asked` at which this page asked for it
let trouble = null; // why the last request failed: "refused" or "silent"
let scores = [];
let charted = null; // the last face, for its bounds
let headline = { at: -Infinity };
let figuresAt = -Infinity;

function write(id, text) {
  // Rewriting the same words would make a screen reader repeat them.
  if (element(id).textContent !== text) element(id).textContent = text;
}

// What can honestly be said at this moment.
function present() {
  const say = (title, text) => ({ title, text, colour: colours.no_face });
  const verdict = report?.verdict;
  if (trouble === "refused") {
    return say("Token refused", "The daemon has started again, with another token.");
  }
  if (verdict?.reason in ENDINGS) {
    const played = verdict.origin === "simulated" && verdict.reason === "ended";
    const text = played ? "The simulated scene has played to its end." : verdict.explanation;
    return say(ENDINGS[verdict.reason], text);
  }
  if (trouble) {
    const cause = verdict?.origin === "simulated" ? "The simulation may be over." : "Trying again.";
    return say("No answer", `This page cannot reach the daemon, so the state is unknown. ${cause}`);
  }
  if (!report) return say("Connecting", "");
  if (!verdict) return say("Starting", "The daemon has no verdict for this camera yet.");
  const { state, reason, explanation, expires_after: expiresAfter } = verdict;
  if (performance.now() - report.asked > (state === "live" ? 1000 * expiresAfter : OLD_MS)) {
    const last = `The last one was “${states[state]}”.`;
    return say("Delayed", `Verdicts reach this page too late to tell the present state. ${last}`);
  }
  const title = reason === "expired" ? "Expired" : states[state];
  return { title, text: explanation, reason, colour: colours[state], live: state === "live" };
}

// Words hold still long enough to be read, except that "Live" goes the moment it is not true.
function showHeadline() {
  const next = present();
  const same = next.title === headline.title && next.text === headline.text;
  if (same || (!headline.live && performance.now() - headline.at < READING_MS)) return;
  headline = { ...next, at: report || trouble ? performance.now() : -Infinity };
  write("state", next.title);
  write("explanation", next.text);
  write("reason", next.reason ?? "");
  element("verdict").style.setProperty("--state", next.colour);
  element("login").hidden = trouble !== "refused";
}

function showPrompt(verdict) {
  const challenge = verdict?.challenge;
  write("hint", verdict?.hint ?? "");
  write("challenge", challenge ? `Challenge: ${CHALLENGES[challenge] ?? challenge}` : "");
  element("challenge").hidden = !challenge;
}

function showFigures({ verdict, face, fps, latency }) {
  if (fps && performance.now() - figuresAt < FIGURES_MS) return;
  figuresAt = performance.now();
  const figure = (value, digits, unit = "") => (value == null ? "–" : value.toFixed(digits) + unit);
  write("score", figure(face?.score, 2));
  write("live-bound", figure(face?.live_bound, 2));
  write("threshold", figure(face?.threshold, 2));
  write("fps", figure(fps, 0, " fps"));
  write("latency", figure(latency == null ? null : latency * 1000, 1, " ms"));
  write("calibrated", verdict ? (verdict.calibrated ? "yes" : "no") : "–");
}

function showVisits(visits) {
  const key = JSON.stringify(visits);
  if (element("visits").dataset.key === key) return;
  element("visits").dataset.key = key;
  element("no-visits").hidden = visits.length > 0;
  const cell = (textContent) => Object.assign(document.createElement("span"), { textContent });
  const rows = visits.map(({ start, duration, outcome, explanation }) => {
    const [name, colour] = OUTCOMES[outcome];
    const when = new Date(1000 * start).toLocaleString([], {
      month: "short", day: "numeric", hour: "2-digit", minute: "2-digit", second: "2-digit",
      hourCycle: "h23",
    });
    const row = document.createElement("li");
    row.append(...[when, name, `${duration.toFixed(1)} s`, explanation].map(cell));
    row.children[1].style.color = colour;
    return row;
  });
  element("visits").replaceChildren(...rows);
}

// A reload or a restart of the daemon can add, rename and remove cameras.
function showCameras({ camera, cameras, verdict }, wanted) {
  const select = element("camera");
  if (JSON.stringify(cameras) !== JSON.stringify([...select.options].map(({ value }) => value))) {
    select.replaceChildren(...cameras.map((name) => new Option(name, name)));
  }
  if (select.value !== camera) select.value = camera;
  if (wanted && wanted !== camera) write("notice", `The daemon no longer has a camera “${wanted}”.`);
  write("origin", verdict?.origin === "simulated" ? "Simulated camera" : "Recording");
  element("origin").hidden = !verdict || verdict.origin === "camera";
}

function clear() {
  scores = [];
  showPicture(null);
  showChart(scores);
  showFigures({});
  showPrompt(null);
}

function fail(why) {
  trouble = why;
  clear();
}

async function refresh() {
  const wanted = element("camera").value;
  const since = report && !trouble ? report.now : 0;
  const asked = performance.now();
  const response = await fetch(`state?${new URLSearchParams({ token, camera: wanted, since })}`, {
    signal: AbortSignal.timeout(PATIENCE_MS),
  });
  if (!response.ok) return fail(response.status === 403 ? "refused" : "silent");
  const next = await response.json();
  const image = next.picture && (await decode(next.picture));
  if (wanted !== element("camera").value) return;

  if (next.camera !== wanted || next.verdict?.state === "camera_down") scores = [];
  [report, trouble] = [{ ...next, asked }, null];
  scores = [...scores, ...report.scores].filter(([at]) => report.now - at < CHART_SECONDS);
  charted = report.face ?? charted;
  showCameras(report, wanted);
  showPicture(report.picture, image);
  showChart(scores, charted, report.now);
  showFigures(report);
  showPrompt(report.verdict);
  showVisits(report.visits);
}

element("camera").onchange = () => {
  [report, headline] = [null, { at: -Infinity }];
  write("notice", "");
  clear();
};
document.onvisibilitychange = showHeadline;
setInterval(showHeadline, 25);
for (;;) {
  const pause = new Promise((resume) => setTimeout(resume, trouble ? 1000 : POLL_MS));
  if (!document.hidden) await refresh().catch(() => fail("silent"));
  await pause;
}

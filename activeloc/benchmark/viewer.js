// Steps through the report's episodes. story.py says what a step holds.
"use strict";
const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("episodes").textContent);
const [methods, causes, episodes, slider] = ["method", "cause", "episode", "step"].map(byId);
const TRUE = "#ffffff", ESTIMATE = "#ff5a3c", BELIEF = "#4dd2ff";
let shown = null;

const endingOf = (entry) => entry[3] ?? "right stop";

function fill(select, options) {
  select.replaceChildren(...options.map(([text, value]) => new Option(text, value)));
}

function chooseMethod() {
  const endings = Map.groupBy(data.methods[methods.value].episodes, endingOf);
  fill(causes, [["any", ""], ...[...endings].map(([name, all]) => [`${name} (${all.length})`, name])]);
  return chooseCause();
}

function chooseCause() {
  const entries = data.methods[methods.value].episodes
    .filter((entry) => !causes.value || endingOf(entry) === causes.value)
    .sort((one, other) => one[0] - other[0]);
  fill(episodes, entries.map((entry) => {
    const [row, scene, index] = entry;
    return [`row ${row}: ${data.scenes[scene]}, episode ${index}, ${endingOf(entry)}`, row];
  }));
  return chooseEpisode();
}

async function chooseEpisode() {
  const method = data.methods[methods.value], row = episodes.value;
  const entry = method.episodes.find((each) => String(each[0]) === row);
  byId("stage").hidden = !entry;
  if (!entry) return;
  const [plan, ...extent] = method.plans[entry[1]], image = new Image();
  const packed = new Blob([Uint8Array.from(atob(entry[4]), (sign) => sign.charCodeAt(0))]);
  const text = new Response(packed.stream().pipeThrough(new DecompressionStream("deflate")));
  image.src = data.plans[plan];
  const [steps] = await Promise.all([text.json(), image.decode()]);
  if (row !== episodes.value) return; // Another was chosen meanwhile.
  shown = { steps, image, extent };
  slider.max = steps.length - 1;
  slider.value = 0;
  byId("command").textContent = `activeloc replay FOLDER ${row}`;
  showStep();
}

function showStep() {
  const now = Number(slider.value), [, , error, permille, reasons, places] = shown.steps[now];
  byId("number").textContent = `${now} of ${slider.max}`;
  byId("error").textContent = error === null ? "no estimate" : `${error} cm`;
  byId("probability").textContent = `${(permille / 10).toFixed(1)}%`;
  byId("reasons").textContent = reasons.join(", ") || "none stands out";
  byId("belief").textContent = places.map((place) => `${place[3]}%`).join(", ") || "off the plan";
  drawPlan(now);
  drawChances(now);
}

function drawPlan(now) {
  const { steps, image, extent: [left, right, bottom, top] } = shown;
  const pen = byId("plan").getContext("2d"), side = pen.canvas.width;
  const at = ([x, y]) => [(x / 100 - left) / (right - left) * side, (top - y / 100) / (top - bottom) * side];
  const paint = (color, width) => {
    for (const [style, more] of [["#000a", 2], [color, 0]]) { // An outline, for the yellow places.
      Object.assign(pen, { strokeStyle: style, lineWidth: width + more });
      pen.stroke();
    }
  };
  const arrow = (place, color, size) => {
    const [x, y] = at(place), yaw = -place[2] * Math.PI / 180;
    pen.beginPath();
    for (const turn of [0, 2.5, -2.5]) pen.lineTo(x + size * Math.cos(yaw + turn), y + size * Math.sin(yaw + turn));
    pen.closePath();
    paint(color, 2);
  };
  Object.assign(pen, { imageSmoothingEnabled: false, lineJoin: "round", font: "15px system-ui", fillStyle: TRUE });
  pen.drawImage(image, 0, 0, side, side);
  for (const [field, color] of [[1, ESTIMATE], [0, TRUE]]) {
    let last = null;
    pen.beginPath();
    for (const { [field]: place } of steps.slice(0, now + 1)) {
      if (!place) continue;
      const isJump = !last || Math.hypot(place[0] - last[0], place[1] - last[1]) > 100;
      if (isJump) pen.rect(...at(place).map((each) => each - 1), 2, 2);
      else pen.lineTo(...at(place));
      last = place;
    }
    paint(color, 1.5);
  }
  const [truth, estimate, , , , places] = steps[now];
  for (const place of places) arrow(place, BELIEF, 5 + 2 * Math.sqrt(place[3]));
  arrow(truth, TRUE, 14);
  if (estimate) arrow(estimate, ESTIMATE, 9);
  const metres = Math.max(Math.round((right - left) / 6), 1);
  pen.fillRect(12, side - 14, metres / (right - left) * side, 3);
  pen.fillText(`${metres} m`, 12, side - 20);
}

function drawChances(now) {
  const pen = byId("chances").getContext("2d"), { width, height } = pen.canvas;
  const each = width / shown.steps.length;
  pen.clearRect(0, 0, width, height);
  shown.steps.forEach(([, , , permille], step) => {
    pen.fillStyle = step === now ? ESTIMATE : "#565c68";
    pen.fillRect(step * each, height, Math.max(each - 1, 1), -Math.max(permille / 1000 * height, 2));
  });
}

methods.onchange = chooseMethod;
causes.onchange = chooseCause;
episodes.onchange = chooseEpisode;
slider.oninput = showStep;
fill(methods, data.methods.map((method, number) => [method.name, number]));
chooseMethod();

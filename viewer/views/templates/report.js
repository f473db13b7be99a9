"use strict";
// Draws each timeline. viewer/views/src/page/timeline.rs describes the data.

const LABEL_WIDTH = 72;
const AXIS_HEIGHT = 26;
const LINE_HEIGHT = 14;
const FEWEST_COLUMNS = 40;
const UNITS = [[1, "s"], [1e-3, "ms"], [1e-6, "µs"], [1e-9, "ns"]];

function letterNumber(text, at) {
  const code = text.charCodeAt(at);
  return code >= 97 ? code - 71 : code - 65;
}

function decodeRow(text, data) {
  const [classes, rests, levels] = [0, 1, 2].map(() => new Uint8Array(data.columns));
  let column = 0;
  for (const [run, length] of text.matchAll(/[A-Za-z][A-Za-z](\d*)/g)) {
    const end = column + Number(length || 1);
    classes.fill(letterNumber(run, 0), column, end);
    rests.fill(Math.floor(letterNumber(run, 1) / (data.levels + 1)), column, end);
    levels.fill(letterNumber(run, 1) % (data.levels + 1), column, end);
    column = end;
  }
  return { classes, rests, levels };
}

function formatTime(seconds, largest, step) {
  const [unit, name] = UNITS.find(([unit]) => largest >= unit) ?? UNITS[3];
  const decimals = Math.min(12, Math.max(0, Math.ceil(Math.log10(unit / step) - 1e-9)));
  return `${(seconds / unit).toFixed(decimals)} ${name}`;
}

class Timeline {
  constructor(section) {
    this.section = section;
    this.data = JSON.parse(section.dataset.timeline);
    this.rows = this.data.rows.map((text) => decodeRow(text, this.data));
    this.canvas = section.querySelector("canvas");
    this.rowHeight = Math.max(4, Math.min(40, Math.floor(480 / this.rows.length)));
    this.weights = new Float64Array(this.data.classes.length + 1);
    this.show(0, this.data.columns);
  }

  get width() {
    return Math.max(1, this.canvas.clientWidth - LABEL_WIDTH);
  }

  get secondsPerColumn() {
    return (this.data.end_s - this.data.start_s) / this.data.columns;
  }

  timeOf(column) {
    return this.data.start_s + column * this.secondsPerColumn;
  }

  columnOf(seconds) {
    return (seconds - this.data.start_s) / this.secondsPerColumn;
  }

  columnAt(x) {
    return this.from + Math.min(1, Math.max(0, (x - LABEL_WIDTH) / this.width)) * (this.to - this.from);
  }

  show(from, to) {
    const length = Math.min(this.data.columns, Math.max(FEWEST_COLUMNS, to - from));
    this.from = Math.max(0, Math.min(this.data.columns - length, (from + to - length) / 2));
    this.to = this.from + length;
    this.draw();
  }

  zoom(factor, around = (this.from + this.to) / 2) {
    const allowed = Math.min(factor, Math.max(1, (this.to - this.from) / FEWEST_COLUMNS));
    this.show(around - (around - this.from) / allowed, around + (this.to - around) / allowed);
  }

  act(action) {
    const quarter = (this.to - this.from) / 4;
    if (action === "in") this.zoom(2);
    if (action === "out") this.zoom(0.5);
    if (action === "left") this.show(this.from - quarter, this.to - quarter);
    if (action === "right") this.show(this.from + quarter, this.to + quarter);
    if (action === "all") this.show(0, this.data.columns);
  }

  // The busiest class of some columns, the share of all classes, and the rest.
  mix(row, from, to) {
    const first = Math.min(Math.floor(from), this.data.columns - 1);
    const end = Math.max(first + 1, Math.floor(to));
    let [busiest, sum] = [row.classes[first], 0];
    this.weights.fill(0);
    for (let column = first; column < end; column++) {
      const kind = row.classes[column];
      sum += row.levels[column];
      this.weights[kind] += row.levels[column];
      if (this.weights[kind] > this.weights[busiest]) busiest = kind;
    }
    const rest = this.data.rests[row.rests[(first + end - 1) >> 1]];
    return { busiest: this.data.classes[busiest] ?? rest, share: sum / (end - first) / this.data.levels, rest };
  }

  draw() {
    // Twice the pixels, so that it also prints well.
    const scale = 2;
    const height = this.rows.length * this.rowHeight;
    [this.canvas.width, this.canvas.height] = [(this.width + LABEL_WIDTH) * scale, (height + AXIS_HEIGHT) * scale];
    const context = this.canvas.getContext("2d");
    context.putImageData(this.bars(this.width * scale, this.rowHeight * scale), LABEL_WIDTH * scale, 0);
    context.scale(scale, scale);
    context.font = "12px system-ui, sans-serif";
    context.fillStyle = "#59636e";
    context.textBaseline = "middle";
    this.drawLabels(context);
    this.drawAxis(context, height);
    this.picture = null;
  }

  bars(width, rowHeight) {
    const image = new ImageData(width, Math.max(1, rowHeight * this.rows.length));
    const barHeight = rowHeight - (rowHeight >= 24 ? 4 : 0);
    const step = (this.to - this.from) / width;
    this.rows.forEach((row, number) => {
      for (let x = 0; x < width; x++) {
        const { busiest, share, rest } = this.mix(row, this.from + x * step, this.from + (x + 1) * step);
        for (let y = 0; y < barHeight; y++) {
          const covered = Math.min(1, Math.max(0, share * barHeight - (barHeight - 1 - y)));
          const at = 4 * ((number * rowHeight + y) * width + x);
          for (let part = 0; part < 3; part++) {
            image.data[at + part] = covered * busiest.colour[part] + (1 - covered) * rest.colour[part];
          }
          image.data[at + 3] = 255;
        }
      }
    });
    return image;
  }

  drawLabels(context) {
    context.textAlign = "right";
    const every = Math.ceil(LINE_HEIGHT / this.rowHeight);
    for (let row = 0; row < this.rows.length; row += every) {
      const y = Math.max(LINE_HEIGHT / 2, (row + 0.5) * this.rowHeight);
      context.fillText(this.data.labels[row], LABEL_WIDTH - 8, y, LABEL_WIDTH - 8);
    }
  }

  drawAxis(context, top) {
    const [start, end] = [this.timeOf(this.from), this.timeOf(this.to)];
    const least = (end - start) / Math.max(2, this.width / 110);
    const step = [1, 2, 5, 10].map((it) => it * 10 ** Math.floor(Math.log10(least))).find((it) => it >= least);
    context.textAlign = "center";
    for (let tick = Math.ceil(start / step); tick * step <= end; tick++) {
      const x = LABEL_WIDTH + ((tick * step - start) / (end - start)) * this.width;
      const label = formatTime(tick * step, end, step);
      context.fillRect(x, top, 1, 5);
      if (x + context.measureText(label).width / 2 <= LABEL_WIDTH + this.width) context.fillText(label, x, top + 15);
    }
    const times = [start, end].map((time) => formatTime(time, end, (end - start) / 100));
    this.section.querySelector(".window").textContent = times.join(" to ");
  }

  describe(x, y) {
    const number = Math.floor(y / this.rowHeight);
    if (!this.rows[number] || x < LABEL_WIDTH) return;
    const step = (this.to - this.from) / this.width;
    const { busiest, share, rest } = this.mix(this.rows[number], this.columnAt(x), this.columnAt(x + 1));
    const time = formatTime(this.timeOf(this.columnAt(x)), this.timeOf(this.to), step * this.secondsPerColumn);
    const percent = Math.round(100 * share);
    const what = percent === 0 ? rest.name : percent === 100 ? busiest.name : `${percent}% in calls, mostly ${busiest.name}`;
    this.section.querySelector(".pointer").textContent = `Rank ${this.data.labels[number]} at ${time}: ${what}`;
  }

  shade(from, to) {
    const context = this.canvas.getContext("2d");
    if (!this.picture) {
      this.picture = new OffscreenCanvas(this.canvas.width, this.canvas.height);
      this.picture.getContext("2d").drawImage(this.canvas, 0, 0);
    }
    const size = [this.width + LABEL_WIDTH, this.rows.length * this.rowHeight + AXIS_HEIGHT];
    context.clearRect(0, 0, ...size);
    context.drawImage(this.picture, 0, 0, ...size);
    context.fillStyle = "rgb(255 255 255 / 45%)";
    context.fillRect(from, 0, to - from, size[1] - AXIS_HEIGHT);
  }
}

const KEYS = { "+": "in", "=": "in", "-": "out", ArrowLeft: "left", ArrowRight: "right", 0: "all" };
let scrolledAt = -Infinity;
addEventListener("scroll", () => (scrolledAt = performance.now()));

function listen(timeline) {
  const { canvas, section } = timeline;
  let pressedAt = null;
  canvas.addEventListener("pointerdown", (event) => {
    pressedAt = event.offsetX;
    canvas.setPointerCapture(event.pointerId);
  });
  canvas.addEventListener("pointermove", (event) => {
    timeline.describe(event.offsetX, event.offsetY);
    if (pressedAt !== null) timeline.shade(pressedAt, event.offsetX);
  });
  canvas.addEventListener("lostpointercapture", () => {
    pressedAt = null;
    timeline.draw();
  });
  canvas.addEventListener("pointerup", (event) => {
    if (pressedAt === null || Math.abs(event.offsetX - pressedAt) < 4) return;
    timeline.show(...[pressedAt, event.offsetX].sort((a, b) => a - b).map((x) => timeline.columnAt(x)));
  });
  canvas.addEventListener("dblclick", () => timeline.act("all"));
  canvas.addEventListener("keydown", (event) => {
    if (!(event.key in KEYS) || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    timeline.act(KEYS[event.key]);
  });
  canvas.addEventListener("wheel", (event) => {
    // A reader who is scrolling past it goes on scrolling.
    const isWhole = timeline.to - timeline.from >= timeline.data.columns;
    if (!event.deltaY || (isWhole && (event.deltaY > 0 || performance.now() - scrolledAt < 200))) return;
    event.preventDefault();
    timeline.zoom(event.deltaY < 0 ? 1.4 : 1 / 1.4, timeline.columnAt(event.offsetX));
  }, { passive: false });
  for (const button of section.querySelectorAll("[data-action]")) {
    button.addEventListener("click", () => timeline.act(button.dataset.action));
  }
  for (const button of section.closest("article").querySelectorAll("[data-start]")) {
    button.addEventListener("click", () => {
      timeline.show(...[button.dataset.start, button.dataset.end].map((it) => timeline.columnOf(Number(it))));
      section.scrollIntoView();
    });
  }
  addEventListener("resize", () => timeline.draw());
}

for (const section of document.querySelectorAll(".timeline")) listen(new Timeline(section));

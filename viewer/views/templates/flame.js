// Draws each flame graph. viewer/views/src/page/flame.rs describes the data.

const BOX_HEIGHT = 22;
// Shares of the width.
const NARROWEST_BOX = 0.002;
const NARROWEST_LABEL = 0.02;

class Flame {
  constructor(section) {
    const { functions, boxes, fewest_samples } = JSON.parse(section.dataset.flame);
    this.section = section;
    this.fewestSamples = fewest_samples;
    this.area = section.querySelector(".boxes");
    this.nodes = [];
    for (const [caller, number, total, own, samples] of boxes) {
      const parent = this.nodes[caller];
      const node = { ...functions[number], parent, total, own, samples, depth: parent ? parent.depth + 1 : 0, children: [] };
      parent?.children.push(node);
      this.nodes.push(node);
    }
    this.show(this.nodes[0]);
  }

  // Returns the top one's box.
  show(top) {
    this.area.replaceChildren();
    this.rows = 0;
    const callers = [];
    for (let node = top.parent; node; node = node.parent) callers.unshift(node);
    for (const node of callers) this.addBox(node, 0, 1).classList.add("caller");
    const box = this.addTree(top, 0, 1);
    this.area.style.height = `${this.rows * BOX_HEIGHT}px`;
    return box;
  }

  addTree(node, left, width) {
    const box = this.addBox(node, left, width);
    for (const child of node.children) {
      const part = (width * child.total) / Math.max(1, node.total);
      if (part >= NARROWEST_BOX) this.addTree(child, left, part);
      left += part;
    }
    return box;
  }

  addBox(node, left, width) {
    const box = this.area.appendChild(document.createElement("button"));
    this.rows = Math.max(this.rows, node.depth + 1);
    box.textContent = width >= NARROWEST_LABEL ? node.label : "";
    box.title = this.describe(node);
    box.classList.toggle("dark", node.is_dark);
    Object.assign(box.style, { left: `${100 * left}%`, width: `${100 * width}%`, top: `${node.depth * BOX_HEIGHT}px`, background: node.ground });
    box.onpointerenter = box.onfocus = () => (this.section.querySelector(".pointer").textContent = box.title);
    box.onclick = () => this.show(node).focus({ preventScroll: true });
    return box;
  }

  describe({ name, total, own, samples }) {
    const time = (microseconds) => (microseconds ? formatTime(microseconds / 1e6, microseconds / 1e6, microseconds / 1e8) : "0 s");
    const share = ((100 * total) / Math.max(1, this.nodes[0].total)).toFixed(1);
    const doubt = samples < this.fewestSamples ? ", too few to trust" : "";
    return `${name}: ${time(total)} (${share}%), ${time(own)} by itself; ${samples.toLocaleString("en")} sample${samples === 1 ? "" : "s"}${doubt}`;
  }
}

for (const section of document.querySelectorAll(".flame")) new Flame(section);

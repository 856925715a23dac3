// A page of twelve stops, of which the user flags the wrong ones and accepts the rest.
import { html } from "./html.js";
import { Picture } from "./picture.js";
import * as server from "./server.js";
import { standingOf, votOf } from "./stop.js";
import { clamp, load, playStop } from "./view.js";

const SIZE = 12;
const GLANCE = 700; // ms for which a page must have been shown, before Enter accepts it right after another

export class Grid {
  cursor = 0;

  constructor(review, cells) {
    this.review = review;
    this.cells = cells;
  }

  /** Load the page that starts at the position `first`. */
  static async at(review, first) {
    const positions = Array.from({ length: Math.min(SIZE, review.about.total - first) }, (_, index) => first + index);
    return new Grid(review, await Promise.all(positions.map(load)));
  }

  get first() {
    return this.cells[0].stop.position;
  }

  get chosen() {
    return this.cells[this.cursor];
  }

  moveCursor(steps) {
    this.cursor = clamp(this.cursor + steps, 0, this.cells.length - 1);
    playStop(this.chosen);
  }

  /** A flagged stop is doubtful, and stays in the queue. */
  async toggleFlag(index = this.cursor) {
    this.cursor = index;
    const { stop } = this.chosen;
    if (stop.is_done || stop.is_gap) throw new Error("That one cannot be flagged. Open it with G to change it.");
    [this.chosen.stop] = await this.review.save([{ ...stop, decision: isFlagged(stop) ? "noted" : "doubted" }]);
  }

  turnPage(pages) {
    return this.review.showGrid(clamp(this.first + pages * SIZE, 0, this.review.about.total - 1));
  }

  /** Accept every stop that is drawn, not flagged and not yet reviewed, and go on to the next page. */
  async accept() {
    const stops = this.cells.filter(({ excerpt }) => excerpt).map(({ stop }) => stop);
    const right = stops.filter((stop) => !(isFlagged(stop) || stop.is_done || stop.is_gap));
    if (right.length) await this.review.save(right.map((stop) => ({ ...stop, decision: "accepted" })));
    const { position, next } = await server.getStop(this.cells.at(-1).stop.position);
    if (next === null) return this.review.showEnd(position);
    await this.review.showGrid(next, GLANCE);
  }
}

const isFlagged = (stop) => stop.decision === "doubted";

export function GridOfStops({ review }) {
  const { grid } = review;
  const cell = (each, index) => {
    const { stop } = each;
    const states = [index === grid.cursor && "cursor", isFlagged(stop) && "flagged", stop.is_done && "done"];
    const remark = isFlagged(stop) ? ["flagged"] : [standingOf(stop), ...stop.doubts].filter(Boolean);
    return html` <figure
      key=${stop.position}
      class=${states.filter(Boolean).join(" ")}
      onClick=${() => review.run(() => review.grid === grid && grid.toggleFlag(index))}
    >
      <${Picture} shown=${each} marks=${stop.marks} ceiling=${Math.min(review.ceiling, 8000)} />
      <figcaption>
        <span><b>${stop.labels.phone}</b> ${stop.labels.word} <small>${remark.join("; ")}</small></span>
        <output>${stop.is_gap ? "missing" : votOf(stop.marks)}</output>
      </figcaption>
    </figure>`;
  };
  return html`<section class="grid">${grid.cells.map(cell)}</section>`;
}

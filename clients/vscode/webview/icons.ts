// Line drawings on a 16 by 16 grid.
const RING = "M8 2a6 6 0 1 0 0 12A6 6 0 0 0 8 2";
const PATHS = {
  check: "M3 8.5l3.2 3.2L13 4.5",
  chevron: "M6 4l4 4-4 4",
  close: "M4 4l8 8M12 4l-8 8",
  copy: "M5.5 5.5h8v8h-8zM3 10.5h-.5v-8h8V3",
  diff: "M8 2v7M4.5 5.5h7M4.5 13h7",
  file: "M3.5 1.5h6l3 3v10h-9zM9 1.5V5h3.5",
  flag: "M3.5 14.5v-12h9l-2 3 2 3h-9",
  fork: "M8 14V9L3.5 5.5V2M8 9l4.5-3.5V2",
  gate: "M1.5 2.5h13M3 2.5V14M13 2.5V14M6.8 6l2.7 2.7-2.7 2.7",
  info: `${RING}M8 7.5V11M8 5v.2`,
  model: "M8 1.5l5.5 3.2v6.6L8 14.5l-5.5-3.2V4.7zM2.5 4.7L8 8l5.5-3.3M8 8v6.5",
  pause: "M6 4v8M10 4v8",
  question: `${RING}M6.2 6.5a1.8 1.8 0 1 1 2.6 1.6c-.5.3-.8.5-.8 1.1M8 11.2v.2`,
  queue: "M2.5 4h11M2.5 8h11M2.5 12h5M11.5 10v4M9.5 12h4",
  rewind: "M5.5 2.5l-3 3 3 3M2.5 5.5h7a4 4 0 0 1 0 8H6",
  ring: RING,
  send: "M8 13V3M3.5 7.5L8 3l4.5 4.5",
  shield: "M8 1.5l5.5 2V8c0 3-2.3 5.3-5.5 6.5C4.8 13.3 2.5 11 2.5 8V3.5z",
  spinner: "M8 2.5A5.5 5.5 0 1 1 2.5 8",
  started: `${RING}M7 6l3 2-3 2z`,
  stop: "M4.5 4.5h7v7h-7z",
  warning: "M8 2l6.5 11.5h-13zM8 6.5v3M8 11.5v.1",
};

export type IconName = keyof typeof PATHS;

export function icon(name: IconName): SVGElement {
  const namespace = "http://www.w3.org/2000/svg";
  const svg = document.createElementNS(namespace, "svg");
  svg.setAttribute("viewBox", "0 0 16 16");
  svg.setAttribute("class", `icon icon-${name}`);
  svg.ariaHidden = "true";
  svg.appendChild(document.createElementNS(namespace, "path")).setAttribute("d", PATHS[name]);
  return svg;
}

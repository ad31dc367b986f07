// A run's history as lines and marks.

const SHORTEST_WINDOW = 30;

/** Those that are marked on a trace have Bokeh's symbol, and the same as a character. */
export const EVENTS = {
  created: { sentence: "The run was created." },
  imported: { sentence: "The run was imported from a snapshot." },
  resumed: { sentence: "The run was resumed.", symbol: "circle", sign: "○" },
  switched: { sentence: "Settings were switched.", symbol: "diamond", sign: "◇" },
  rewound: { sentence: "The run was rewound.", symbol: "inverted_triangle", sign: "▽" },
  restarted: { sentence: "Dual averaging was restarted.", symbol: "triangle", sign: "△" },
  frozen: { sentence: "Tuning was frozen.", symbol: "square", sign: "□" },
};

/** The accepted share of the latest third of the proposals. Single points are mostly noise. */
export function recentAcceptance({ count, accepted }) {
  let from = 0;
  return count.map((n, i) => {
    const start = n - Math.max(n / 3, SHORTEST_WINDOW);
    while (from + 1 < i && count[from + 1] <= start) from += 1;
    return i > from ? (accepted[i] - accepted[from]) / (n - count[from]) : null;
  });
}

/** Each event is marked at the last point that came no later. A freeze may have spared this part. */
export const marksOf = (trace, events) =>
  events
    .filter(({ kind }) => EVENTS[kind].symbol && (kind !== "frozen" || trace.gain.at(-1) === null))
    .map(({ kind, revision }) => ({
      index: trace.revision.findLastIndex((recorded) => recorded <= revision),
      symbol: EVENTS[kind].symbol,
      label: kind,
    }));

export const coordinate = (trace, index) => trace.value.map((value) => value[index] ?? null);

export const allPositive = (lines) => lines.every(({ y }) => y.every((v) => v === null || v > 0));

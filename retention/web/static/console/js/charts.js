// Draws each canvas[data-chart], as described by retention/web/charts.py.

const drawn = new Map();
let library;

function loadLibrary(source) {
  library ??= new Promise((resolve, reject) => {
    const script = Object.assign(document.createElement("script"), { src: source, onload: resolve, onerror: reject });
    document.head.append(script);
  });
  return library;
}

// A canvas cannot read custom properties, so the browser resolves each one for the current theme.
function colour(name) {
  const probe = document.body.appendChild(document.createElement("span"));
  probe.style.color = `var(--${name})`;
  const resolved = getComputedStyle(probe).color;
  probe.remove();
  return resolved;
}

function cutoffLine(position) {
  const stroke = colour("text");
  return {
    id: "cutoff",
    afterDatasetsDraw({ ctx, chartArea, data }) {
      const x = chartArea.left + (chartArea.width * position) / data.labels.length;
      ctx.save();
      Object.assign(ctx, { strokeStyle: stroke, lineWidth: 1.5 });
      ctx.setLineDash([4, 3]);
      ctx.beginPath();
      ctx.moveTo(x, chartArea.top);
      ctx.lineTo(x, chartArea.bottom);
      ctx.stroke();
      ctx.restore();
    },
  };
}

function dataset(series, type) {
  const paint = colour(`chart-${series.role}`);
  const common = { label: series.name, data: series.values, backgroundColor: paint, borderColor: paint };
  if (type === "bar") {
    // A small count beside a spike must still show, and a zero must not.
    const data = series.values.map((value) => value || null);
    return { ...common, data, borderRadius: 2, minBarLength: 2, maxBarThickness: 56, categoryPercentage: 0.92 };
  }
  return {
    ...common,
    borderWidth: 2,
    borderDash: series.role === "second" ? [5, 3] : [],
    pointRadius: series.values.length < 3 ? 3 : 0,
    pointHoverRadius: 4,
    spanGaps: true,
  };
}

function scales(spec) {
  const stacked = spec.type === "bar";
  const compact = new Intl.NumberFormat(document.documentElement.lang, { notation: "compact" });
  const ticks = { color: colour("muted") };
  return {
    x: {
      stacked,
      grid: { display: false },
      border: { color: colour("line-strong") },
      ticks: { ...ticks, maxRotation: 0, autoSkipPadding: 24 },
    },
    y: {
      stacked,
      beginAtZero: true,
      grid: { color: colour("line"), drawTicks: false },
      border: { display: false },
      ticks: { ...ticks, padding: 8, maxTicksLimit: 5, precision: 0, callback: (value) => compact.format(value) },
    },
  };
}

function draw(canvas) {
  const spec = JSON.parse(canvas.dataset.chart);
  const linkAt = (points) => points.length && spec.urls[points[0].index];
  return new Chart(canvas, {
    type: spec.type,
    data: { labels: spec.labels, datasets: spec.series.map((series) => dataset(series, spec.type)) },
    plugins: spec.cutoff === null ? [] : [cutoffLine(spec.cutoff)],
    options: {
      animation: false,
      maintainAspectRatio: false,
      locale: document.documentElement.lang,
      interaction: { mode: "index", intersect: false },
      scales: scales(spec),
      plugins: {
        legend: { display: false },
        tooltip: { boxPadding: 4, padding: 8, filter: (point) => point.raw !== null },
      },
      onHover: (_, points) => (canvas.style.cursor = linkAt(points) ? "pointer" : ""),
      onClick: (_, points) => linkAt(points) && location.assign(linkAt(points)),
    },
  });
}

function sync({ again = false } = {}) {
  for (const [canvas, chart] of drawn) {
    if (again || !canvas.isConnected) {
      chart.destroy();
      drawn.delete(canvas);
    }
  }
  for (const canvas of document.querySelectorAll("canvas[data-chart]")) {
    if (!drawn.has(canvas)) drawn.set(canvas, draw(canvas));
  }
}

export async function drawAll(source) {
  await Promise.all([loadLibrary(source), document.fonts.ready]);
  Object.assign(Chart.defaults.font, { family: getComputedStyle(document.body).fontFamily, size: 11 });
  sync();
}

for (const query of ["(prefers-color-scheme: dark)", "print"]) {
  matchMedia(query).addEventListener("change", () => drawn.size && sync({ again: true }));
}

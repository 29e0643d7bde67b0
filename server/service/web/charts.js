// Draws each .chart from the JSON inside it; see Chart in layout.h.
"use strict";

const colour = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);
const brief = (value) => String(Number(value.toPrecision(3)));

// Only 1 reads as 100%.
function percentage(value) {
  let digits = 3;
  while (value !== 1 && digits < 17 && Number((100 * value).toPrecision(digits)) === 100) digits++;
  return `${Number((100 * value).toPrecision(digits))}%`;
}

// A dashed line, with its label, just before each marked point.
function marksPlugin(marks) {
  return {
    id: "marks",
    afterDatasetsDraw({ ctx, chartArea, scales }) {
      marks.forEach((mark, row) => {
        const x = (scales.x.getPixelForValue(Math.max(0, mark.index - 1)) + scales.x.getPixelForValue(mark.index)) / 2;
        const onLeft = x > (chartArea.left + chartArea.right) / 2;
        ctx.save();
        ctx.strokeStyle = ctx.fillStyle = colour(mark.colour);
        ctx.setLineDash([4, 3]);
        ctx.beginPath();
        ctx.moveTo(x, chartArea.top);
        ctx.lineTo(x, chartArea.bottom);
        ctx.stroke();
        ctx.textAlign = onLeft ? "right" : "left";
        const room = (onLeft ? x - chartArea.left : chartArea.right - x) - 6;
        ctx.fillText(mark.label, x + (onLeft ? -6 : 6), chartArea.top + 20 + 14 * (row % 4), room);
        ctx.restore();
      });
    },
  };
}

// Whether a few values are so far above the rest that a linear axis would flatten those.
function needsLogScale(values) {
  const sorted = values.filter((value) => value > 0).sort((a, b) => a - b);
  return sorted.length > 2 && sorted.at(-1) > 15 * sorted[sorted.length >> 2];
}

function draw(holder) {
  const { title, percent, points, marks } = JSON.parse(holder.querySelector("script").textContent);
  const format = percent ? percentage : brief;
  const colours = points.map((point) => colour(point.bad ? "bad" : "accent"));
  const values = points.map((point) => point.value);
  const log = needsLogScale(values);
  const unmeasured = points.map((point) => (point.bad && point.value === null ? 1 : null));
  Chart.defaults.color = colour("quiet");
  Chart.defaults.borderColor = colour("line");
  return new Chart(holder.querySelector("canvas"), {
    type: "line",
    data: {
      labels: points.map((point) => point.label),
      datasets: [{
        label: title,
        data: values,
        borderColor: colour("accent"),
        borderWidth: 1.5,
        pointRadius: points.length > 200 ? 1 : 3,
        pointBackgroundColor: colours,
        pointBorderColor: colours,
        spanGaps: true,
        clip: false,
      }, {
        data: unmeasured,
        yAxisID: "top",
        showLine: false,
        pointStyle: "crossRot",
        pointRadius: 6,
        pointBorderWidth: 2,
        pointBorderColor: colour("bad"),
        clip: false,
      }],
    },
    options: {
      animation: false,
      maintainAspectRatio: false,
      layout: { padding: 6 },
      interaction: { mode: "nearest", axis: "x", intersect: false },
      onClick(event, [hit]) {
        if (hit && points[hit.index].link) location.href = points[hit.index].link;
      },
      scales: {
        x: { grid: { display: false }, ticks: { maxRotation: 0, autoSkipPadding: 24 } },
        y: {
          type: log ? "logarithmic" : "linear",
          beginAtZero: !log,
          suggestedMax: percent ? 1 : undefined,
          ticks: { callback: format, maxTicksLimit: 6 },
        },
        top: { axis: "y", display: false, min: 0, max: 1 },
      },
      plugins: {
        legend: { display: false },
        tooltip: {
          filter: (item) => item.raw !== null,
          callbacks: {
            label: (item) => `${item.datasetIndex ? "no figure:" : format(item.raw)} ${points[item.dataIndex].detail}`,
          },
        },
      },
    },
    plugins: [marksPlugin(marks)],
  });
}

document.querySelectorAll(".chart").forEach(draw);

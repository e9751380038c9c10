// Renders bar charts side by side in one SVG image.

/**
 * @typedef {object} Panel
 * @property {string} title
 * @property {number[]} values one per row
 * @property {(value: number) => string} format
 */

const labelWidth = 220;
const panelWidth = 250;
const maxBarWidth = 150;
const rowHeight = 30;
const topMargin = 70;

/**
 * @param {number} x
 * @param {number} y
 * @param {string} content
 * @param {string} [weight]
 */
function drawText(x, y, content, weight = 'normal') {
  const escaped = content.replaceAll('&', '&amp;').replaceAll('<', '&lt;');
  return `<text x="${x}" y="${y}" font-weight="${weight}">${escaped}</text>`;
}

/**
 * @param {Panel} panel
 * @param {number} left
 * @param {boolean[]} highlighted
 */
function drawPanel({ title, values, format }, left, highlighted) {
  const maxValue = Math.max(...values);
  const bars = values.flatMap((value, row) => {
    const width = Math.max(1, Math.round((value / maxValue) * maxBarWidth));
    const y = topMargin + row * rowHeight;
    const fill = highlighted[row] ? '#0b6bcb' : '#9aa4af';
    return [
      `<rect x="${left}" y="${y}" width="${width}" height="20" fill="${fill}"/>`,
      drawText(left + width + 6, y + 15, format(value)),
    ];
  });
  return [drawText(left, topMargin - 12, title, 'bold'), ...bars];
}

/**
 * Scales are linear and start at zero. Rows whose name starts with "dibs" are highlighted.
 * @param {string} title
 * @param {string[]} rows
 * @param {Panel[]} panels
 */
export function drawBarChart(title, rows, panels) {
  const width = labelWidth + panels.length * panelWidth;
  const height = topMargin + rows.length * rowHeight + 10;
  const highlighted = rows.map((row) => row.startsWith('dibs'));
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 ${width} ${height}" role="img"`,
    'font-family="system-ui, sans-serif" font-size="13" fill="#1c2430">',
    `<title>${title}</title>`,
    `<rect width="${width}" height="${height}" fill="#fff"/>`,
    drawText(16, 26, title, 'bold'),
    ...rows.map((row, index) => drawText(16, topMargin + index * rowHeight + 15, row)),
    ...panels.flatMap((panel, index) =>
      drawPanel(panel, labelWidth + index * panelWidth, highlighted),
    ),
    '</svg>\n',
  ].join('\n');
}

"use strict";

// Divides a box among nodes, largest first, in rows that keep each tile as square as it can be.
function squarify(nodes, box) {
  let { x, y, width, height } = box;
  const scale = (width * height) / nodes.reduce((sum, node) => sum + node.bytes, 0);
  const areas = nodes.map((node) => node.bytes * scale);
  const tiles = [];
  for (let start = 0, end = 0; start < nodes.length; start = end) {
    const side = Math.min(width, height);
    const worstRatio = (sum, smallest) =>
      Math.max((side * side * areas[start]) / (sum * sum), (sum * sum) / (side * side * smallest));
    let sum = areas[end++];
    while (end < nodes.length && worstRatio(sum + areas[end], areas[end]) <= worstRatio(sum, areas[end - 1])) {
      sum += areas[end++];
    }
    const thickness = sum / side;
    const isColumn = width >= height;
    for (let index = start, along = 0; index < end; index++) {
      const node = nodes[index];
      const length = areas[index] / thickness;
      tiles.push(
        isColumn
          ? { node, x, y: y + along, width: thickness, height: length }
          : { node, x: x + along, y, width: length, height: thickness },
      );
      along += length;
    }
    if (isColumn) [x, width] = [x + thickness, width - thickness];
    else [y, height] = [y + thickness, height - thickness];
  }
  return tiles;
}

// The nearest of the tiles that lie beyond an edge of `from`. The direction is a unit vector.
function neighbour(tiles, from, [dx, dy]) {
  const span = (tile, isAcross) => (isAcross ? [tile.x, tile.x + tile.width] : [tile.y, tile.y + tile.height]);
  const distance = (tile) => {
    const [[start, end], [fromStart, fromEnd]] = [span(tile, dx), span(from, dx)];
    const ahead = dx + dy > 0 ? start - fromEnd : fromStart - end;
    const [[side, sideEnd], [fromSide, fromSideEnd]] = [span(tile, dy), span(from, dy)];
    const aside = Math.max(0, side - fromSideEnd + 1, fromSide - sideEnd + 1);
    return tile === from || ahead < -0.5 ? Infinity : Math.round(ahead) + 2 * aside;
  };
  return tiles.reduce((best, tile) => (distance(tile) < distance(best) ? tile : best), from);
}

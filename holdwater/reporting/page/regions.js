// A scene's picture with its features' regions outlined and numbered.

const REGION_SCALE = 3;

// Returns the picture, and a function that tints each region by its effect, or shows just the chosen one.
async function regionMap(tile, choose) {
  const image = withProps(new Image(), { src: `data:image/png;base64,${tile.regions}` });
  await image.decode();
  const { naturalWidth: width, naturalHeight: height } = image;
  const source = new OffscreenCanvas(width, height).getContext("2d");
  source.drawImage(image, 0, 0);
  const greys = source.getImageData(0, 0, width, height).data;
  const owners = Int16Array.from({ length: width * height }, (_, at) => tile.shades.indexOf(greys[4 * at]));
  const ownerAt = (x, y) => owners[Math.floor(y / REGION_SCALE) * width + Math.floor(x / REGION_SCALE)];

  const canvas = withProps(el("canvas"), { width: REGION_SCALE * width, height: REGION_SCALE * height });
  canvas.onclick = ({ offsetX, offsetY }) => choose(ownerAt((offsetX * canvas.width) / canvas.clientWidth, (offsetY * canvas.height) / canvas.clientHeight));
  const pins = innermost(owners, width).map((at, feature) => {
    const pin = button("pin", () => choose(feature), feature + 1);
    pin.style.left = `clamp(11px, ${(100 * ((at % width) + 0.5)) / width}%, 100% - 11px)`;
    pin.style.top = `clamp(11px, ${(100 * (Math.floor(at / width) + 0.5)) / height}%, 100% - 11px)`;
    return withProps(pin, { ariaLabel: tile.features[feature] });
  });

  function paint(effects, chosen) {
    const largest = Math.max(...effects.map(Math.abs), 0.01);
    const tints = effects.map((effect) => [...(effect < 0 ? [235, 110, 30] : [20, 130, 230]), (130 * Math.abs(effect)) / largest]);
    const pixels = new ImageData(canvas.width, canvas.height);
    for (let y = 0; y < canvas.height; y++) {
      for (let x = 0; x < canvas.width; x++) {
        const owner = ownerAt(x, y);
        const isEdge = owner !== ownerAt(Math.max(x - 1, 0), y) || owner !== ownerAt(x, Math.max(y - 1, 0));
        const fill = chosen == null ? tints[owner] : owner !== chosen && [15, 20, 25, 190];
        if (isEdge || fill) pixels.data.set(isEdge ? [255, 255, 255, 200] : fill, 4 * (y * canvas.width + x));
      }
    }
    canvas.getContext("2d").putImageData(pixels, 0, 0);
    pins.forEach((pin, feature) => (pin.ariaPressed = String(feature === chosen)));
  }
  return [[canvas, ...pins.filter(Boolean)], paint];
}

// For each region, the pixel farthest from its edge.
function innermost(owners, width) {
  const depths = new Uint16Array(owners.length).fill(width);
  const places = [...owners.keys()];
  for (const way of [-1, 1]) {
    for (const at of way < 0 ? places : places.reverse()) {
      const from = (other) => (owners[other] === owners[at] ? depths[other] + 1 : 1);
      depths[at] = Math.min(depths[at], (at + (way > 0)) % width ? from(at + way) : 1, from(at + way * width));
    }
  }
  const best = [];
  owners.forEach((owner, at) => owner >= 0 && !(depths[best[owner]] >= depths[at]) && (best[owner] = at));
  return best;
}

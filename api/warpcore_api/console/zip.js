// Packing files as an uncompressed zip, so that the service names their people by its own rules.

const CRC_TABLE = Int32Array.from({ length: 256 }, (_, value) => {
  for (let bit = 0; bit < 8; bit++) value = (value >>> 1) ^ (value & 1 ? 0xedb88320 : 0);
  return value;
});
const UTF8_NAMES = 0x800;

export async function crc32(file) {
  const reader = file.stream().getReader();
  let sum = -1;
  for (let chunk; (chunk = (await reader.read()).value);)
    for (let n = 0; n < chunk.length; n++) sum = CRC_TABLE[(sum ^ chunk[n]) & 255] ^ (sum >>> 8);
  return ~sum;
}

const bytes = (size, ...values) =>
  values.flatMap((value) => Array.from({ length: size }, (_, n) => (value >>> (8 * n)) & 255));

/** Resolves to a zip of `{file, path}` entries. It refers to the files, and holds no copy of them. */
export async function zipped(entries, signal) {
  const [parts, index] = [[], []];
  let offset = 0;
  for (const entry of entries) {
    signal.throwIfAborted();
    const [file, path] = [await entry.file, entry.path];
    const name = new TextEncoder().encode(path);
    const shared = [
      ...bytes(2, 20, UTF8_NAMES, 0, 0, 33), // version, flags, method, time, date
      ...bytes(4, await crc32(file), file.size, file.size),
      ...bytes(2, name.length, 0),
    ];
    const header = Uint8Array.from([...bytes(4, 0x04034b50), ...shared, ...name]);
    const place = [...bytes(2, 0, 0, 0), ...bytes(4, 0, offset)];
    parts.push(header, file);
    index.push(Uint8Array.from([...bytes(4, 0x02014b50), ...bytes(2, 20), ...shared, ...place, ...name]));
    offset += header.length + file.size;
  }
  const [listing, count] = [new Blob(index), Math.min(entries.length, 0xffff)];
  const end = [...bytes(4, 0x06054b50), ...bytes(2, 0, 0, count, count), ...bytes(4, listing.size, offset)];
  return new File([...parts, listing, Uint8Array.from([...end, 0, 0])], "photos.zip");
}

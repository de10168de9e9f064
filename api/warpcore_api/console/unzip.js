// Taking single photos out of a zip, to show them. The service is the judge of whether a zip is sound.

const [INDEX_ENTRY, INDEX_END] = [0x02014b50, 0x06054b50];
const END_BYTES = 22;
const LONGEST_COMMENT = 0xffff;
const LARGEST_PHOTO = 30_000_000; // that the service takes

export const isZip = ({ path }) => /^[^/]*\.zip$/i.test(path);

async function fields(blob) {
  const view = new DataView(await blob.arrayBuffer());
  return {
    size: view.byteLength,
    short: (at) => view.getUint16(at, true),
    long: (at) => view.getUint32(at, true),
    text: (at, length) => new TextDecoder().decode(view.buffer.slice(at, at + length)),
  };
}

async function unpack(zip, { path, deflated, packedSize, size, offset }) {
  if (size > LARGEST_PHOTO) throw new Error("The file is too large.");
  const header = await fields(zip.slice(offset, offset + 30));
  const start = offset + 30 + header.short(26) + header.short(28);
  const packed = zip.slice(start, start + packedSize);
  const inflated = () =>
    new Response(packed.stream().pipeThrough(new DecompressionStream("deflate-raw"))).blob();
  return new File([deflated ? await inflated() : packed], path.split("/").at(-1));
}

/** Resolves to `{path, size, file}` for each file that can be found. `file` is a promise, unpacked when it is asked for. */
export async function unzipped(zip) {
  const tail = await fields(zip.slice(-END_BYTES - LONGEST_COMMENT));
  let end = tail.size - END_BYTES;
  while (end >= 0 && tail.long(end) !== INDEX_END) end--;
  if (end < 0) return [];
  const index = await fields(zip.slice(tail.long(end + 16), tail.long(end + 16) + tail.long(end + 12)));
  const entries = [];
  for (let at = 0; at + 46 <= index.size && index.long(at) === INDEX_ENTRY;) {
    const name = index.text(at + 46, index.short(at + 28));
    const member = {
      path: name
        .split(/[/\\]/)
        .filter((part) => part && part !== ".")
        .join("/"),
      deflated: index.short(at + 10) === 8,
      packedSize: index.long(at + 20),
      size: index.long(at + 24),
      offset: index.long(at + 42),
    };
    if (!/[/\\]$/.test(name))
      entries.push({
        ...member,
        get file() {
          return unpack(zip, member);
        },
      });
    at += 46 + index.short(at + 28) + index.short(at + 30) + index.short(at + 32);
  }
  return entries;
}

// SPDX-License-Identifier: GPL-2.0-only
// Unpacks the data that payload.c has put into the page: JSON, and then columns of numbers.

/** @param {string} base64 */
async function inflate(base64) {
  const text = atob(base64), packed = new Uint8Array(text.length);

  for (let i = 0; i < text.length; i++)
    packed[i] = text.charCodeAt(i);
  const inflater = new (/** @type {any} */ (window).DecompressionStream)("deflate");
  const stream = /** @type {ReadableStream} */ (new Response(packed).body);

  return new Uint8Array(await new Response(stream.pipeThrough(inflater)).arrayBuffer());
}

class Columns {
  /** @param {Uint8Array} bytes */
  constructor(bytes) {
    this.bytes = bytes;
  }

  /** @template {Uint32Array | Float64Array} T @param {T} values @param {number} at */
  read(values, at) {
    const bytes = this.bytes;

    for (let i = 0; i < values.length; i++) {
      let byte = bytes[at++], value = byte & 127;

      for (let unit = 128; byte > 127; unit *= 128)
        value += ((byte = bytes[at++]) & 127) * unit;
      values[i] = value;
    }
    return values;
  }

  /** @param {Column} column */
  ids(column) {
    return this.read(new Uint32Array(column.count), column.at);
  }

  /** @param {Column} column */
  numbers(column) {
    return this.read(new Float64Array(column.count), column.at);
  }

  /** @param {TallyColumns} columns */
  tallies(columns) {
    return new Tallies(0, this.numbers(columns.samples), this.numbers(columns.weight));
  }
}

async function readPayload() {
  const bytes = await inflate(byId("payload").textContent ?? "");
  const end = bytes.indexOf(0);
  /** @type {Payload} */
  const raw = JSON.parse(new TextDecoder().decode(bytes.subarray(0, end)));

  return { raw, columns: new Columns(bytes.subarray(end + 1)) };
}

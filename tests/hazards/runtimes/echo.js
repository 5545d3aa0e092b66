// Answers each line of input with itself, after a trip through zlib on the thread pool.
'use strict';
const readline = require('node:readline');
const {promisify} = require('node:util');
const zlib = require('node:zlib');

async function main() {
  let count = 0;
  for await (const line of readline.createInterface({input: process.stdin})) {
    const packed = await promisify(zlib.deflate)(line);
    console.log((await promisify(zlib.inflate)(packed)).toString());
    if (++count % 100 === 0) global.gc();
  }
}

main();

// SPDX-License-Identifier: GPL-2.0-only
// node shares.js MS: works 1:3 in `light` and `heavy`, which pass through each of V8's tiers.
"use strict";

function light(turns) {
  let x = 1;
  for (let i = 0; i < turns; i++) x = (Math.imul(x, x) + i) | 0; // the light loop
  return x;
}

function heavy(turns) {
  let x = 1;
  for (let i = 0; i < turns; i++) x = (Math.imul(x, x) + i) | 0; // the heavy loop
  return x;
}

function fib(n) {
  return n < 2 ? n : fib(n - 1) + fib(n - 2);
}

function round() {
  return light(300000) + heavy(900000) + fib(23);
}

function main(ms) {
  const start = process.cpuUsage();
  let sum = 0;
  while (process.cpuUsage(start).user < 1000 * ms) sum += round();
  return sum;
}

main(Number(process.argv[2]));

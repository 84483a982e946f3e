// SPDX-License-Identifier: GPL-2.0-only
//! Formats, hashes and sorts in two threads.
use std::collections::{BTreeMap, HashMap};

#[inline(never)]
fn count_words(rounds: u64) -> usize {
    let mut counts: HashMap<String, u64> = HashMap::new();
    for i in 0..rounds {
        *counts.entry(format!("{:.2}", (i * 7919 % 50021) as f64)).or_default() += 1;
    }
    counts.into_iter().collect::<BTreeMap<_, _>>().len()
}

fn main() {
    let rounds: u64 = std::env::args().nth(1).unwrap().parse().unwrap();
    let other = std::thread::spawn(move || count_words(rounds));
    assert_eq!(count_words(rounds), other.join().unwrap());
}

// SPDX-License-Identifier: GPL-2.0-only
//! Spends its time in a function of a module that is inlined into another.
mod gears {
    #[inline(always)]
    fn mesh(count: usize) -> u64 {
        let mut x: u64 = 2;
        for _ in 0..count {
            x = x.wrapping_mul(x) % 1_000_003 + 2;
        }
        x
    }

    #[inline(never)]
    pub fn turn(count: usize) -> u64 {
        mesh(count)
    }
}

fn main() {
    println!("{}", gears::turn(std::env::args().count() * 40_000_000));
}

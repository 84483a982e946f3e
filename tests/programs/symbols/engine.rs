// SPDX-License-Identifier: GPL-2.0-only
mod gears {
    #[inline(always)]
    fn mesh(x: u64) -> u64 {
        x.wrapping_mul(x) % 1_000_003 + 2
    }

    #[inline(never)]
    pub fn turn(count: usize) -> u64 {
        let mut x = 2;
        for _ in 0..count {
            x = mesh(x);
        }
        x
    }
}

fn main() {
    println!("{}", gears::turn(std::env::args().count() * 40_000_000));
}
